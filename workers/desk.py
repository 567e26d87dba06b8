"""A worker's log for one run, and that run's orders."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable

from evidence.files import exists_now
from evidence.logs import LogWriter, Tail
from evidence.project import Project
from evidence.pulse import DEAD, Watch
from evidence.records import Asked, Cancel, Order, Reply, Topic, WorkerRecord
from evidence.requests import RequestReader
from evidence.run_folder import RunFolder
from workers.job import Job

_OWNER_SILENCE_SECONDS = 300.0  # an owner on another host, whom nobody replaces, must not keep our slots

_asks = itertools.count(1)


class Desk:
    def __init__(self, project: Project, run: RunFolder, worker: str, on_append: Callable[["Desk"], None]) -> None:
        self.run = run
        self.requests = RequestReader(run.requests)
        self.jobs: dict[str, Job] = {}
        self.last_used = time.monotonic()
        self.unreadable_since = math.inf
        self._worker = worker
        self._on_append = on_append
        self._owner = Watch(project.root / run.launch.owner)
        self._owner.silence(time.monotonic())
        self.owner_is_here = self._owner.process_exists
        self._orders = Tail(run.orders, Order)
        self._asked: dict[int, asyncio.Future[Reply | None]] = {}
        self._orphaned = False
        self.log = LogWriter(run.workers / f"{worker}.ndjson")

    def append(self, record: WorkerRecord) -> None:
        self.log.append(record)
        self._on_append(self)

    def is_open(self) -> bool:
        """Asked after the start marks are written. A successor shuts the run first and reads the marks second."""
        try:
            return exists_now(self._owner.path) and not self.run.is_shut()
        except OSError:
            return False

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
        if self.run.is_shut():
            self.cancel_all()
        if self._asked and (silence := self._owner.silence(time.monotonic())) >= _OWNER_SILENCE_SECONDS:
            self._orphaned = silence == DEAD
            for reply in self._asked.values():
                if not reply.done():
                    reply.set_result(None)

    def cancel_all(self) -> None:
        for job in self.jobs.values():
            job.cancel("cancelled")

    def cancel_stalled(self) -> None:
        now = time.monotonic()
        for job in self.jobs.values():
            if now > job.stalls_at:
                job.cancel("stalled")
