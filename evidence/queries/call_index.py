"""A run's calls, kept current, to be searched and shown a page at a time.

They are in a temporary SQLite database, which spills to the disk, since a run may have millions.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, Literal

import msgspec
from msgspec import Struct

from evidence.errors import Refused
from evidence.queries.calls import CallRow, CallStatus, CallTracker
from evidence.queries.paging import Page, page_of
from evidence.run_folder import RunFolder

_PAGE_ROWS = 50
_COLUMNS = "number INTEGER PRIMARY KEY, call, status, label, cause, reused, began, seconds, cost, text, row"
_ORDERS = {
    "newest": "number DESC",
    "oldest": "number",
    "slowest": "ifnull(seconds, 0) DESC, number",
    "costliest": "cost DESC, number",
}
_CONDITIONS = {
    "status": "status = :status",
    "label": "label = :label",
    "cause": "cause = :cause",
    "reused": "reused = :reused",
    "text": "instr(text, :text)",
    "since": "began IS NOT NULL AND (seconds IS NULL OR began + seconds >= :since)",
    "until": "began < :until",
}
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(CallRow).decode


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
        self._begin()

    def _begin(self) -> None:
        self._calls = CallTracker(self._run)
        self._database = sqlite3.connect("", check_same_thread=False)
        self._close = weakref.finalize(self, self._database.close)
        self._database.executescript(f"PRAGMA journal_mode = OFF; CREATE TABLE calls ({_COLUMNS})")

    def page(self, query: CallQuery, *, live: bool) -> Page[CallRow]:
        given = {**msgspec.structs.asdict(query), "text": query.text.casefold()}
        where = " AND ".join(test for name, test in _CONDITIONS.items() if given[name] not in (None, ""))
        source = f"calls WHERE {where}" if where else "calls"
        with self._caught_up(live=live) as database:
            total = (
                database.execute(f"SELECT count(*) FROM {source}", given).fetchone()[0] if where else self._calls.count
            )
            number = page_of(range(total), query.page, _PAGE_ROWS).number
            window = f"ORDER BY {_ORDERS[query.order]} LIMIT {_PAGE_ROWS} OFFSET {number * _PAGE_ROWS}"
            rows = [_decode(row) for (row,) in database.execute(f"SELECT row FROM {source} {window}", given)]
        return Page(rows, total, number, _PAGE_ROWS)

    def row(self, call: str, *, live: bool) -> CallRow:
        with self._caught_up(live=live) as database:
            for (row,) in database.execute("SELECT row FROM calls WHERE call = ? ORDER BY number DESC LIMIT 1", [call]):
                return _decode(row)
        raise Refused("unknown-call", f"{call!r} is none of the calls of run {self._run.id}.")

    @contextmanager
    def _caught_up(self, *, live: bool) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                rows = chain(self._calls.newly_ended(), self._calls.unended(live=live))
                self._database.executemany(f"REPLACE INTO calls VALUES (?{', ?' * 10})", map(_columns, rows))
                self._database.commit()
                yield self._database
            except sqlite3.OperationalError as error:
                self._close()
                self._begin()  # rows that were read are missing from it
                raise Refused("no-room", f"Can't index the calls: {error}. Make room in $TMPDIR.") from None


def _columns(numbered: tuple[int, CallRow]) -> tuple[Any, ...]:
    number, row = numbered
    text = f"{row.name}\n{row.title or ''}\n{row.message}\n{row.call}".casefold()
    facts = (row.call, row.status, row.label, row.cause, row.replayed, row.started_at, row.seconds)
    return number, *facts, _cost(row), text, _encode(row)


def _cost(row: CallRow) -> float:
    """Tokens rank the calls that have no price, below those that have one."""
    usage = row.usage
    return (usage.cost or usage.tokens * 1e-15) if usage else 0.0
