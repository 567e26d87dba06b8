"""A run's calls in memory, kept current, to be searched and shown a page at a time."""

import threading
from typing import Literal

from msgspec import Struct

from evidence.calls import CallRow, CallStatus, ended_row, filter_calls, unended_row
from evidence.errors import Refused
from evidence.journal import CallEnded, CallStarted, JournalRecord
from evidence.logs import Tail
from evidence.paging import Page, page_of
from evidence.run_folder import RunFolder

_PAGE_ROWS = 50


class CallQuery(Struct, forbid_unknown_fields=True):
    status: CallStatus | None = None
    label: str | None = None
    cause: str | None = None
    reused: bool | None = None
    text: str = ""  # in its name, title, message or id, whatever the case
    since: float | None = None  # with `until`, a span in which it was in flight
    until: float | None = None
    order: Literal["newest", "oldest", "slowest", "costliest"] = "newest"
    page: int = 0


class CallIndex:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._journal = Tail(run.journal, JournalRecord)
        self._rows: dict[str, CallRow | None] = {}  # in the order they began
        self._open: dict[str, CallStarted] = {}

    def page(self, query: CallQuery, *, live: bool) -> Page[CallRow]:
        with self._lock:
            self._catch_up(live=live)
            rows = _matching(list(filter(None, self._rows.values())), query)
        if query.order == "newest":
            rows.reverse()
        elif query.order != "oldest":
            rows.sort(key=_duration if query.order == "slowest" else _cost, reverse=True)
        return page_of(rows, query.page, _PAGE_ROWS)

    def row(self, call: str, *, live: bool) -> CallRow:
        with self._lock:
            self._catch_up(live=live)
            if row := self._rows.get(call):
                return row
        raise Refused("unknown-call", f"{call!r} is none of the calls of run {self._run.id}.")

    def _catch_up(self, *, live: bool) -> None:
        for event in self._journal.read():
            if type(event) is CallStarted:
                self._open[event.call], self._rows[event.call] = event, None
            elif type(event) is CallEnded:
                self._rows[event.call] = ended_row(self._open.pop(event.call, None), event)
        for call, start in self._open.items():
            self._rows[call] = unended_row(start, live=live)


def _matching(rows: list[CallRow], query: CallQuery) -> list[CallRow]:
    if query.status or query.label:
        rows = filter_calls(rows, [query.status] if query.status else (), [query.label] if query.label else ())
    if query.cause:
        rows = [row for row in rows if row.cause == query.cause]
    if query.reused is not None:
        rows = [row for row in rows if row.replayed == query.reused]
    if query.since is not None and query.until is not None:
        rows = [row for row in rows if _was_in_flight(row, query.since, query.until)]
    if text := query.text.casefold():
        rows = [row for row in rows if text in f"{row.name}\n{row.title or ''}\n{row.message}\n{row.call}".casefold()]
    return rows


def _was_in_flight(row: CallRow, since: float, until: float) -> bool:
    began = row.started_at
    return began is not None and began < until and (row.seconds is None or began + row.seconds >= since)


def _cost(row: CallRow) -> float:
    """Tokens rank the calls that have no price, below those that have one."""
    usage = row.usage
    return (usage.cost or (usage.input_tokens + usage.output_tokens) * 1e-15) if usage else 0.0


def _duration(row: CallRow) -> float:
    return row.seconds or 0.0
