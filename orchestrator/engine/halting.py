"""How any part of a run ends it early."""

from collections.abc import Callable

from evidence.errors import Displaced, FanfoldError, Unwritable
from orchestrator.engine.errors import Halt

STOPPED = Halt("cancelled", "stop", "cancelled", "The run was stopped.")


def halt_for(run_id: str, fault: FanfoldError) -> Halt:
    if isinstance(fault, Displaced):
        return Halt("failed", "evidence", "displaced", str(fault), "See the run that took over: fanfold status last")
    if isinstance(fault, Unwritable):
        return Halt("failed", "evidence", "evidence-unwritable", str(fault))
    return Halt("failed", "evidence", "damaged-evidence", str(fault), f"Find the damage: fanfold verify {run_id}")


class Halting:
    def __init__(self, run_id: str) -> None:
        self.halt: Halt | None = None  # the first reason, unless a stop came later
        self.aborted = False
        self._run_id = run_id
        self._listeners: list[Callable[[Halt], None]] = []

    def tell(self, listener: Callable[[Halt], None]) -> None:
        self._listeners.append(listener)

    def drain(self, halt: Halt) -> None:
        """No call starts from now on. Those in flight finish."""
        self.halt = self.halt or halt
        for listener in self._listeners:
            listener(halt)

    def abort(self, halt: Halt) -> None:
        """Cuts the workflow off."""
        self.aborted = True
        if halt.status == "cancelled":
            self.halt = halt
        self.drain(halt)

    def fail(self, fault: FanfoldError) -> None:
        """Evidence can't be written or trusted, so nothing more may be spent."""
        self.abort(halt_for(self._run_id, fault))
