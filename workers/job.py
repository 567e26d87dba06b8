"""One execution in a worker's hands, and the worker's desk for each run."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable

from evidence.files import exists_now
from evidence.logs import LogWriter, Tail
from evidence.project import Project
from evidence.pulse import DEAD, Watch
from evidence.records import Asked, CallOutcome, Cancel, Cause, Entry, Order, Reference, Reply, Topic, WorkerRecord
from evidence.requests import RequestReader
from evidence.run_folder import RunFolder

_OWNER_SILENCE_SECONDS = 300.0  # an owner on another host, whom nobody replaces, must not keep our slots

_asks = itertools.count(1)


class Job:
    """`on_done` gets the outcome once it is synced, or None if the execution was not run."""

    __slots__ = ("__weakref__", "cancelled_as", "desk", "on_done", "reference", "stalls_at", "task")

    desk: "Desk"

    def __init__(self, reference: Reference, on_done: Callable[[CallOutcome | None], None]) -> None:
        self.reference = reference
        self.on_done = on_done
        self.cancelled_as: Cause | None = None
        self.task: asyncio.Task[None] | None = None
        self.stalls_at = math.inf

    def cancel(self, cause: Cause) -> None:
        if self.cancelled_as is None:
            self.cancelled_as = cause
            if self.task:
                self.task.cancel()

    async def ask(self, about: Topic | None) -> Reply | None:
        return await self.desk.ask(self.reference.execution, about)

    def transcribe(self, role: str, text: str) -> None:
        self.desk.append(Entry(self.reference.execution, time.time(), role, text))


class Desk:
    """This worker's log for one run, and that run's orders."""

    def __init__(self, project: Project, run: RunFolder, worker: str, on_append: Callable[["Desk"], None]) -> None:
        self.run = run
        self.requests = RequestReader(run.requests)
        self.jobs: dict[str, Job] = {}
        self.last_used = time.monotonic()
        self._worker = worker
        self._on_append = on_append
        self._owner = Watch(project.root / run.launch.owner)
        self._orders = Tail(run.orders, Order)
        self._asked: dict[int, asyncio.Future[Reply | None]] = {}
        self._orphaned = False
        self.log = LogWriter(run.workers / f"{worker}.ndjson")

    def append(self, record: WorkerRecord) -> None:
        self.log.append(record)
        self._on_append(self)

    def is_open(self) -> bool:
        """Asked after the start marks are synced. A successor shuts the run first and reads the marks second."""
        return exists_now(self._owner.path) and not self.run.stop_requested()

    async def ask(self, execution: str, about: Topic | None) -> Reply | None:
        """None once the run's orchestrator is gone."""
        if self._orphaned:
            return None
        ask = next(_asks)
        reply = self._asked[ask] = asyncio.Future[Reply | None]()
        self.append(Asked(execution, ask, about))
        try:
            return await reply
        finally:
            del self._asked[ask]

    def _read_orders(self) -> None:
        for order in self._orders.read():
            if isinstance(order, Cancel):
                if job := self.jobs.get(order.execution):
                    job.cancel("cancelled")
            elif order.worker == self._worker and (reply := self._asked.get(order.ask)) and not reply.done():
                reply.set_result(order)

    def look(self) -> None:
        """Called on a hint, and twice a second in case one was lost."""
        self._read_orders()
        if self.run.stop_requested():
            for job in self.jobs.values():
                job.cancel("cancelled")
        if self._asked and (silence := self._owner.silence(time.monotonic())) >= _OWNER_SILENCE_SECONDS:
            self._orphaned = silence == DEAD
            for reply in self._asked.values():
                if not reply.done():
                    reply.set_result(None)

    def cancel_stalled(self) -> None:
        now = time.monotonic()
        for job in self.jobs.values():
            if now > job.stalls_at:
                job.cancel("stalled")
