"""Executions that an earlier run left open. They use this run's slots, and its calls wait for them."""

import asyncio

from evidence.executions import Execution
from evidence.records import Call
from orchestrator.engine.gate import Gate


class Inherited:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._open: dict[str, set[Execution]] = {}  # by call id, and by place if it has a permit
        self._ended: list[Execution] = []
        self._waiters: dict[str, list[asyncio.Future[None]]] = {}

    def add(self, execution: Execution) -> None:
        self._gate.occupy()
        for name in _names(execution):
            self._open.setdefault(name, set()).add(execution)

    def remove(self, execution: Execution) -> None:
        """Takes effect at `wake`, once its ending is on disk."""
        self._ended.append(execution)

    def wake(self) -> None:
        while self._ended:
            execution = self._ended.pop()
            self._gate.release(1)
            for name in _names(execution):
                self._open[name].discard(execution)
                if not self._open[name]:
                    del self._open[name]
                    for waiter in self._waiters.pop(name, ()):
                        if not waiter.done():
                            waiter.set_result(None)

    async def outwait(self, call: Call) -> None:
        for name in (call.id, call.place):
            if name in self._open:
                waiter = asyncio.get_running_loop().create_future()
                self._waiters.setdefault(name, []).append(waiter)
                await waiter


def _names(execution: Execution) -> tuple[str, ...]:
    return (execution.call.id, execution.call.place) if execution.permit else (execution.call.id,)
