"""A run's calls: all of them in brief, or one in full."""

import time
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from evidence.errors import Refused
from evidence.journal import CallEnded, CallStarted, JournalRecord
from evidence.lineage import bounds_of, reconciliations
from evidence.logs import Tail
from evidence.queries.transcripts import Step, transcripts
from evidence.records import CallOutcome, Cause, ReplayRecord, Settled, Usage, call_name
from evidence.requests import RequestReader
from evidence.run_folder import RunFolder
from evidence.searching import records_with, spans_with
from evidence.work import Work

CallStatus = Literal["running", "interrupted", "completed", "failed"]

_MOST_HELD_BACK = 50_000


class CallRow(Struct, gc=False):
    call: str
    label: str
    keys: tuple[str, ...]
    status: CallStatus
    title: str | None = None
    phase: str | None = None
    started_at: float | None = None
    seconds: float | None = None
    replayed: bool = False
    execution: str | None = None
    cause: Cause | None = None
    message: str = ""
    usage: Usage | None = None
    model: str | None = None

    @property
    def name(self) -> str:
        return call_name(self.label, self.keys)


class CallDetail(Struct):
    row: CallRow
    request: Work | None
    executions: dict[str, list[Step]]
    outcome: CallOutcome | None


def unended_row(start: CallStarted, *, live: bool) -> CallRow:
    status: CallStatus = "running" if live else "interrupted"
    seconds = max(0.0, time.time() - start.at) if live else None
    return CallRow(start.call, start.label, start.keys, status, start.title, start.phase, start.at, seconds)


def ended_row(start: CallStarted | None, end: CallEnded) -> CallRow:
    """A reused call has no start."""
    row = CallRow(end.call, end.label, end.keys, "failed" if end.cause else "completed")
    if start:
        row.title, row.phase, row.started_at, row.seconds = start.title, start.phase, start.at, end.at - start.at
    row.replayed, row.execution, row.cause = end.replayed, end.execution, end.cause
    row.message, row.usage, row.model = end.message, end.usage, end.model
    return row


class CallTracker:
    """Turns a journal into rows, each with its place in the order that calls began. It keeps only the open ones."""

    def __init__(self, run: RunFolder) -> None:
        self.count = 0
        self._journal = Tail(run.journal, JournalRecord)
        self._open: dict[str, tuple[int, CallStarted]] = {}

    def newly_ended(self) -> Iterator[tuple[int, CallRow]]:
        for event in self._journal.read():
            if type(event) is CallStarted:
                self._open[event.call] = self._take(event.call)[0], event
            elif type(event) is CallEnded:
                number, start = self._take(event.call)
                yield number, ended_row(start, event)

    def unended(self, *, live: bool) -> Iterator[tuple[int, CallRow]]:
        for number, start in self._open.values():
            yield number, unended_row(start, live=live)

    def _take(self, call: str) -> tuple[int, CallStarted | None]:
        if begun := self._open.pop(call, None):
            return begun
        self.count += 1
        return self.count - 1, None


def _as_they_ended(run: RunFolder, live: bool) -> Iterator[tuple[int, CallRow]]:
    tracker = CallTracker(run)
    yield from tracker.newly_ended()
    yield from tracker.unended(live=live)


def list_calls(run: RunFolder, *, live: bool) -> Iterator[CallRow]:
    """In the order they began. So that one slow call can't hold back a million rows, such calls are read ahead."""
    held: dict[int, CallRow] = {}
    due, has_read_ahead = 0, False
    for number, row in _as_they_ended(run, live):
        if number >= due:
            held[number] = row
        if len(held) > _MOST_HELD_BACK and not has_read_ahead:
            ahead = enumerate(_as_they_ended(run, live))
            held.update(late for place, late in ahead if due <= late[0] <= place - _MOST_HELD_BACK)
            has_read_ahead = True
        while due in held:
            yield held.pop(due)
            due += 1


def filter_calls(
    rows: Iterable[CallRow], statuses: Collection[str] = (), labels: Collection[str] = (), keys: Collection[str] = ()
) -> Iterator[CallRow]:
    """Those that fit one of each kind that is given. A key may be of any of a call's branches, or all joined by /."""
    wanted = set(keys)
    return (
        row
        for row in rows
        if (not statuses or row.status in statuses)
        and (not labels or row.label in labels)
        and (not wanted or not wanted.isdisjoint((*row.keys, "/".join(row.keys))))
    )


def pick_call(candidates: Iterable[tuple[str, str, str | None]], given: str, listing: str) -> str:
    """The id of the one call that `given` names. Each candidate is its id, its name and its execution."""
    exact, near = set(), set()
    for call, name, execution in candidates:
        if given in (call, name, execution):
            exact.add(call)
        elif _is_near(given, call, name):
            near.add(call)
    matches = exact or near
    if len(matches) == 1:
        return matches.pop()
    if matches:
        raise Refused("ambiguous-call", f"{given!r} fits {len(matches):,} calls. Give one's id, from: {listing}")
    raise Refused("unknown-call", f"{given!r} is none of the calls in: {listing}")


def _is_near(given: str, call: str, name: str) -> bool:
    return bool(given) and (call.startswith(given) or name.startswith(f"{given}:"))


def call_detail(run: RunFolder, given: str, *, live: bool) -> CallDetail:
    fitting: dict[str, CallRow] = {}

    def candidates() -> Iterator[tuple[str, str, str | None]]:
        for _, row in _as_they_ended(run, live):
            names = row.call, row.name, row.execution
            if given in names or (not fitting and _is_near(given, *names[:2])):  # two near ones are refused
                fitting[row.call] = row
            yield names

    return detail_of(run, fitting[pick_call(candidates(), given, f"fanfold calls {run.id}")])


def detail_of(run: RunFolder, row: CallRow) -> CallDetail:
    detail = CallDetail(row, None, {}, None)
    runs = run.lineage()
    answering = [row.execution] if row.execution else []
    for member, bound in zip(runs, bounds_of(runs), strict=True):
        own = member.launch.owner == run.launch.owner  # a saved child has the owner of the run that it belongs to
        spans = spans_with(member.requests, "id", [row.call], bound.requests_length) if own else []
        spans = spans or spans_with(member.requests, "execution", answering, bound.requests_length)
        found = RequestReader(member.requests).at(spans)
        if requests := [r for r in found if r.execution == row.execution or (own and r.call.id == row.call)]:
            detail.request = requests[-1].work
            detail.executions.update(transcripts(member, [request.execution for request in requests]))
        decided = records_with(member.replay, ReplayRecord, "execution", answering, bound.replay_length)
        for record in (*decided, *reconciliations(member)):
            if isinstance(record, Settled) and record.execution == row.execution and record.outcome.cause == row.cause:
                detail.outcome = record.outcome
    return detail
