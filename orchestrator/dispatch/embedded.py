"""A worker inside the orchestrator's process, on its loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from functools import partial

from evidence.errors import FanfoldError
from evidence.project import Project
from evidence.pulse import Pulse
from evidence.records import Reference
from orchestrator.engine.dispatcher import Route
from workers.context import StandIn
from workers.job import Job
from workers.link import MemoryLink
from workers.worker import Worker, new_worker_id


class EmbeddedDispatcher:
    def __init__(
        self,
        project: Project,
        run_id: str,
        process_slots: int,
        on_fault: Callable[[FanfoldError], None],
        draining: threading.Event,
        stand_in: StandIn | None = None,
    ) -> None:
        """Once `draining` is set, whatever has not begun stays queued."""
        self._draining = draining
        self._project = project
        self._run_id = run_id
        self._on_fault = on_fault
        self._stand_in = stand_in
        self._free_process_slots = process_slots
        self._awaiting_a_slot: deque[Reference] = deque()

    async def open(self, on_notice: Callable[[str], None]) -> None:
        name = new_worker_id()
        self._link = MemoryLink(on_notice)
        self._pulse = Pulse(self._project.worker_heartbeat(name))
        self._worker = Worker(
            self._project,
            name,
            self._link,
            on_fault=self._on_fault,
            on_blind=self._on_blind,
            stand_in=self._stand_in,
            process_slots=self._free_process_slots,
        )

    def send(self, executions: list[tuple[Reference, Route]]) -> None:
        self._link.offer([reference.execution for reference, _ in executions])
        if self._draining.is_set():
            self._awaiting_a_slot.extend(reference for reference, _ in executions)
            return
        self._worker.take([Job(reference, _ignore) for reference, route in executions if not route.needs_process])
        self._awaiting_a_slot.extend(reference for reference, route in executions if route.needs_process)
        self._start_processes()

    def nudge(self, worker: str, *, stranger: bool = False) -> None:
        asyncio.get_running_loop().call_soon(partial(self._worker.read_orders, self._run_id))

    async def survey(self) -> list[str]:
        return [self._worker.name]

    async def unserved(self, queues: list[str]) -> list[str]:
        return []

    async def queued(self) -> set[str]:
        return {reference.execution for reference in self._awaiting_a_slot}

    async def withdraw(self, executions: list[str]) -> None:
        self._link.withdraw(executions)

    async def close(self) -> None:
        self._awaiting_a_slot.clear()
        await self._worker.close()
        self._pulse.stop()

    def _start_processes(self) -> None:
        count = 0 if self._draining.is_set() else min(self._free_process_slots, len(self._awaiting_a_slot))
        self._free_process_slots -= count
        self._worker.take([Job(self._awaiting_a_slot.popleft(), self._process_ended) for _ in range(count)])

    def _process_ended(self, outcome: object) -> None:
        self._free_process_slots += 1
        self._start_processes()

    def _on_blind(self, problem: str) -> None:
        self._on_fault(FanfoldError(problem))


def _ignore(outcome: object) -> None:
    pass
