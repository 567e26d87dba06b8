"""The orchestrator's logs. All that is appended in one turn of the loop is committed together."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from evidence.errors import Displaced, Unwritable
from evidence.items import ItemEnded, ItemRecord
from evidence.journal import JournalRecord
from evidence.lease import Lease
from evidence.logs import LogWriter
from evidence.records import Order, ReplayRecord, Request
from evidence.requests import RequestLog
from evidence.run_folder import RunFolder
from orchestrator.engine.halting import Halting
from orchestrator.engine.scope import current_scope


class Recorder(Protocol):
    """A ledger as a session uses it. A dry run's keeps nothing."""

    def journal(self, event: JournalRecord) -> None: ...

    def record(self, record: ReplayRecord) -> None: ...

    def check_lease(self) -> None: ...


class Ledger:
    def __init__(self, run: RunFolder, lease: Lease, halting: Halting) -> None:
        self._lease = lease
        self._halting = halting
        self._requests = RequestLog(run.requests)
        self._replay = LogWriter(run.replay)
        self._journal = LogWriter(run.journal)
        self._orders = LogWriter(run.orders)
        self._endings = LogWriter(run.endings)
        self._logs = (self._journal, self._endings, self._requests, self._replay, self._orders)
        self.synced_lengths: dict[str, int] = {}
        self._endings_refer = False
        self._unsent_orders: list[Order] = []
        self._decided = self._requested = False  # since the last commit
        self._due: object | None = None  # stands for the commit that is scheduled
        self._closed = False
        self.fault: Displaced | Unwritable | None = None
        self.on_commit: Callable[[], None] = lambda: None

    def check_lease(self) -> None:
        self._lease.check()

    def request(self, request: Request) -> tuple[int, int]:
        """Returns its offset and length."""
        if not self._requested:  # the others of its wave are right behind it
            self._requested, self._due = True, None
        self._commit_soon()
        return self._requests.add(request)

    def record(self, record: ReplayRecord, *, recoverable: bool = False) -> None:
        """`recoverable`: a resume would make this very record again from what is synced, so nothing waits for it."""
        self._replay.append(record)
        self._decided |= not recoverable
        self._commit_soon()

    def journal(self, event: JournalRecord) -> None:
        self._journal.append(event)
        if (scope := current_scope.get(None)) and scope.journal:
            scope.journal(event)
        self._commit_soon()

    def item(self, record: ItemRecord) -> None:
        self._endings.append(record)
        self._endings_refer |= isinstance(record, ItemEnded) and bool(record.answer or record.field_answers)
        self._commit_soon()

    def order(self, order: Order) -> None:
        self._unsent_orders.append(order)
        self._commit_soon()

    def _commit_soon(self) -> None:
        if self._due is None:
            self._due = object()
            # A turn later, so that the branches which this turn wakes share the sync.
            loop = asyncio.get_running_loop()
            loop.call_soon(loop.call_soon, self._commit_if_due, self._due)

    def _commit_if_due(self, due: object) -> None:
        if due is self._due:
            self.commit()

    def commit(self, *, sync_all: bool = False) -> None:
        """Calls wait only for the syncs that a decision rests on."""
        self._due = None
        if self.fault or self._closed:
            return
        decided, acts = self._decided, self._decided or self._requested or bool(self._unsent_orders)
        self._decided = self._requested = False
        try:
            self._lease.check_if_stale()
            self._replay.flush(sync=sync_all or decided)
            self._requests.flush()
            self._journal.flush(sync=sync_all)
            if sync_all or decided or not self._endings_refer:  # an ending must not outlast the answer that it names
                self._endings.flush(sync=sync_all)
                self._endings_refer = False
            # A successor takes the lease first and measures these logs second. So if we hold it now, all of it counts.
            self._lease.check() if acts else self._lease.check_if_stale()
            for order in self._unsent_orders:
                self._orders.append(order)
            self._unsent_orders.clear()
            self._orders.flush()
            if sync_all:
                self.synced_lengths = {log.path.name: log.length for log in self._logs}
        except (Displaced, Unwritable) as fault:
            self.fault = fault
            self._halting.fail(fault)
        else:
            self.on_commit()

    def close(self) -> None:
        self._closed = True  # a task that the workflow left behind may still append
        for log in self._logs:
            log.close()
