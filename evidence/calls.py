"""A run's calls: all of them in brief, or one in full."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from evidence.errors import Refused
from evidence.journal import CallEnded, CallStarted, JournalRecord
from evidence.lineage import bounds_of, decisions
from evidence.logs import read_log
from evidence.records import CallOutcome, Cause, Request, Settled, Usage, Work, call_name
from evidence.run_folder import RunFolder
from evidence.transcripts import Step, transcripts

CallStatus = Literal["running", "interrupted", "completed", "failed"]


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


def call_rows(events: Iterable[JournalRecord], *, live: bool) -> list[CallRow]:
    """In the order they began."""
    rows: dict[str, CallRow] = {}
    unfinished: CallStatus = "running" if live else "interrupted"
    for event in events:
        if isinstance(event, CallStarted):
            rows[event.call] = CallRow(
                event.call, event.label, event.keys, unfinished, event.title, event.phase, event.at
            )
        elif isinstance(event, CallEnded):
            row = rows.get(event.call)
            if row is None:
                row = rows[event.call] = CallRow(event.call, event.label, event.keys, unfinished)
            row.status = "failed" if event.cause else "completed"
            row.seconds = None if row.started_at is None else event.at - row.started_at
            row.replayed, row.execution, row.cause = event.replayed, event.execution, event.cause
            row.message, row.usage, row.model = event.message, event.usage, event.model
    return list(rows.values())


def list_calls(run: RunFolder, *, live: bool) -> list[CallRow]:
    return call_rows(read_log(run.journal, JournalRecord), live=live)


def pick_call(candidates: Iterable[tuple[str, str, str | None]], given: str, listing: str) -> str:
    """The id of the one call that `given` names. Each candidate is its id, its name and its execution."""
    exact, near = set(), set()
    for call, name, execution in candidates:
        if given in (call, name, execution):
            exact.add(call)
        elif given and (call.startswith(given) or name.startswith(f"{given}:")):
            near.add(call)
    matches = exact or near
    if len(matches) == 1:
        return matches.pop()
    if matches:
        raise Refused("ambiguous-call", f"{given!r} fits {len(matches):,} calls. Give one's id, from: {listing}")
    raise Refused("unknown-call", f"{given!r} is none of the calls in: {listing}")


def call_detail(run: RunFolder, given: str, *, live: bool) -> CallDetail:
    rows = {row.call: row for row in list_calls(run, live=live)}
    candidates = ((row.call, row.name, row.execution) for row in rows.values())
    detail = CallDetail(rows[pick_call(candidates, given, f"fanfold calls {run.id}")], None, {}, None)
    row = detail.row
    runs = run.lineage()
    for member, bound in zip(runs, bounds_of(runs), strict=True):
        requests = [
            request
            for request in read_log(member.requests, Request, bound.requests_length)
            if request.execution == row.execution or (member.id == run.id and request.call.id == row.call)
        ]
        if requests:
            detail.request = requests[-1].work
            detail.executions.update(transcripts(member, [request.execution for request in requests]))
        for record in decisions(member, bound):
            if isinstance(record, Settled) and record.execution == row.execution and record.outcome.cause == row.cause:
                detail.outcome = record.outcome
    return detail
