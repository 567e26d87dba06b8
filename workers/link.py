"""How a worker talks back.

Only the claim is decided on the link. Everything else is on disk, and the link carries a hint to go and look,
which may be lost, late or doubled.
"""

from collections.abc import Callable
from typing import Protocol


class Link(Protocol):
    async def claim(self, run_id: str, executions: list[str]) -> list[bool]:
        """True at most once for an execution, across all workers, and never once it is withdrawn."""

    def notify(self, run_id: str, worker: str) -> None:
        """Tells the run that this worker's log has grown."""


class MemoryLink:
    """For a worker inside the orchestrator's process."""

    def __init__(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice = on_notice
        self._tickets: set[str] = set()

    def offer(self, executions: list[str]) -> None:
        self._tickets.update(executions)

    def withdraw(self, executions: list[str]) -> None:
        self._tickets.difference_update(executions)

    async def claim(self, run_id: str, executions: list[str]) -> list[bool]:
        claimed = []
        for execution in executions:
            claimed.append(execution in self._tickets)
            self._tickets.discard(execution)
        return claimed

    def notify(self, run_id: str, worker: str) -> None:
        self._on_notice(worker)
