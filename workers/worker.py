"""A worker's side of the protocol: mark, claim, execute, record, notify. The same embedded and under Celery."""

import asyncio
import logging
import math
import os
import re
import secrets
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from evidence.errors import Refused, Unwritable
from evidence.project import Project
from evidence.records import CallOutcome, Finished, NotRun, Request, Started
from evidence.redaction import Redactor
from evidence.run_folder import RunFolder
from workers.agents.clients import Clients
from workers.context import Context, NoPermit, StandIn
from workers.desk import Desk
from workers.execute import execute
from workers.job import Job
from workers.link import Link

logger = logging.getLogger("fanfold.worker")

_LOOK_SECONDS = 0.5
_IDLE_DESK_SECONDS = 30.0
_UNREADABLE_SECONDS = 10.0  # a mount's passing fault must not cost the calls in flight


def new_worker_id() -> str:
    host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])
    return f"{host}-{os.getpid()}-{secrets.token_hex(3)}"


class Screening(Protocol):
    """Asked before an execution is marked or claimed. When it says no, it has dealt with the job."""

    def takes_run(self, run: RunFolder, jobs: list[Job]) -> bool: ...

    def takes(self, run: RunFolder, job: Job, request: Request) -> bool: ...


class Worker:
    """Lives on one event loop. `on_fault` hears that it can't write; `on_blind`, that it can't see a live run."""

    def __init__(
        self,
        project: Project,
        name: str,
        link: Link,
        *,
        on_fault: Callable[[Unwritable], None],
        on_blind: Callable[[str], None],
        broker: str | None = None,
        stand_in: StandIn | None = None,
        screen: Screening | None = None,
        variables: Mapping[str, str] = os.environ,
        process_slots: int = 8,
    ) -> None:
        self.name = name
        self._project = project
        self._link = link
        self._on_fault = on_fault
        self._on_blind = on_blind
        self._broker = broker
        self._stand_in = stand_in
        self._screen = screen
        self._variables = variables
        self._loop = asyncio.get_running_loop()
        self._clients = Clients()
        self._shell_slots = asyncio.Semaphore(max(process_slots, 1))
        self._redactors: dict[tuple[str, ...], Redactor] = {}
        self._arrived: defaultdict[str, list[Job]] = defaultdict(list)  # by run
        self._desks: dict[str, Desk] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._unsynced: set[Desk] = set()
        self._after_sync: list[Callable[[], None]] = []
        self._timer = self._loop.call_later(_LOOK_SECONDS, self._look)

    def take(self, jobs: list[Job]) -> None:
        """Those that arrive in one turn of the loop are read, marked and claimed together."""
        for job in jobs:
            if job.reference.run not in self._arrived:
                self._spawn(self._start(job.reference.run))
            self._arrived[job.reference.run].append(job)

    def read_orders(self, run_id: str) -> None:
        for desk in self._desks.values():
            if desk.run.id == run_id:
                self._obey(desk)

    async def close(self) -> None:
        """Cancels whatever still runs."""
        self._timer.cancel()
        for desk in self._desks.values():
            desk.cancel_all()
        while self._tasks:
            await asyncio.wait(self._tasks)
        self._sync()
        for desk in self._desks.values():
            desk.log.close()
        await self._clients.close()

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _start(self, run: str) -> None:
        jobs = self._arrived.pop(run)
        try:
            if self._screen and run not in self._desks and not self._screen.takes_run(self._project.run_at(run), jobs):
                return None
            desk = self._desks.get(run) or self._open_desk(run)
            requests = desk.requests.at([(j.reference.offset, j.reference.length) for j in jobs])
        except Unwritable as fault:
            return self._on_fault(fault)
        except (OSError, ValueError, Refused) as problem:
            return await self._turn_away(run, jobs, problem)
        marked = []
        now = time.time()
        for job, request in zip(jobs, requests, strict=True):
            if request.execution in desk.jobs or request.execution != job.reference.execution:
                job.on_done(None)
                continue
            if self._screen and not self._screen.takes(desk.run, job, request):
                continue
            desk.jobs[request.execution] = job
            desk.log.append(Started(request.execution, now))
            marked.append((job, request))
        if not marked:
            return None
        # An orchestrator on this machine sees the marks at once, so their sync can overlap the calls' first wait.
        # Not under a cap, which after a power cut counts what was marked.
        sync_later = desk.owner_is_here and not any(request.capped for _, request in marked)
        try:
            desk.log.flush(sync=not sync_later)
        except Unwritable as fault:
            return self._on_fault(fault)
        executions = [request.execution for _, request in marked]
        claims = await self._link.claim(desk.run.id, executions) if desk.is_open() else [False] * len(marked)
        for (job, request), claimed in zip(marked, claims, strict=True):
            if claimed:
                self._spawn(self._execute(desk, job, request))
            else:
                self._end(desk, job, None)
        return self._sync_soon(desk) if sync_later else None

    async def _turn_away(self, run: str, jobs: list[Job], problem: Exception) -> None:
        # A message left over from a deleted run has no claim to win. One that has is from a run that we can't see.
        if any(await self._link.claim(run.rpartition("/")[2], [job.reference.execution for job in jobs])):
            self._on_blind(f"This worker can't see the project's files from {self._project.root}: {problem}")
        for job in jobs:
            job.on_done(None)

    async def _execute(self, desk: Desk, job: Job, request: Request) -> None:
        # Only now can it be cancelled: a task that is cancelled before its first step never runs at all.
        job.task = asyncio.current_task()
        named = request.key_variables
        if named not in self._redactors:
            self._redactors[named] = Redactor(named, self._broker, self._variables)
        context = Context(
            request,
            self._project.root,
            self.name,
            desk,
            job,
            self._variables,
            self._redactors[named],
            self._clients,
            self._shell_slots,
            self._stand_in,
        )
        try:
            outcome = await execute(context)
        except NoPermit:
            return self._end(desk, job, None)
        return self._end(desk, job, outcome)

    def _end(self, desk: Desk, job: Job, outcome: CallOutcome | None) -> None:
        execution = job.reference.execution
        job.task = None
        desk.append(Finished(execution, time.time(), outcome) if outcome else NotRun(execution))
        del desk.jobs[execution]
        self._after_sync.append(partial(job.on_done, outcome))

    def _open_desk(self, run: str) -> Desk:
        desk = self._desks[run] = Desk(self._project, self._project.run_at(run), self.name, self._sync_soon)
        return desk

    def _sync_soon(self, desk: Desk) -> None:
        """Everything appended in one turn of the loop shares a sync."""
        if not self._unsynced:
            self._loop.call_soon(self._sync)
        self._unsynced.add(desk)

    def _sync(self) -> None:
        desks, self._unsynced = self._unsynced, set()
        callbacks, self._after_sync = self._after_sync, []
        for desk in desks:
            try:
                desk.log.flush()
            except Unwritable as fault:
                return self._on_fault(fault)
            desk.last_used = time.monotonic()
            self._link.notify(desk.run.id, self.name)
        for callback in callbacks:
            callback()
        return None

    def _look(self) -> None:
        self._timer = self._loop.call_later(_LOOK_SECONDS, self._look)
        for run, desk in list(self._desks.items()):
            if desk.jobs:
                self._obey(desk)
                desk.cancel_stalled()
            elif desk not in self._unsynced and time.monotonic() - desk.last_used > _IDLE_DESK_SECONDS:
                with suppress(OSError):
                    self._desks.pop(run).log.close()

    def _obey(self, desk: Desk) -> None:
        try:
            desk.look()
            desk.unreadable_since = math.inf
        except (OSError, Refused) as problem:
            desk.unreadable_since = min(desk.unreadable_since, time.monotonic())
            if time.monotonic() - desk.unreadable_since >= _UNREADABLE_SECONDS:
                logger.warning("Cancelling the calls of run %s: %s", desk.run.id, problem)
                desk.cancel_all()
