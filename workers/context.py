"""What a back end gets while it executes a call, and how it fails."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from evidence.records import Cause, Usage
from evidence.redaction import Redactor


class Failed(Exception):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause: Cause = cause


class NoPermit(BaseException):
    """The execution is no longer wanted. It has changed nothing, and must end without an outcome."""


class Reporter(Protocol):
    @property
    def cancelled_as(self) -> Cause | None: ...

    async def ask_permit(self) -> bool: ...

    def transcribe(self, role: str, text: str) -> None: ...


@dataclass(slots=True)
class Context:
    root: Path  # the project, as this worker mounts it
    worker: str
    reporter: Reporter
    redactor: Redactor
    # Back ends keep these current, so that a call that is cut off still reports them.
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    effect: bool = False

    async def begin_effect(self) -> None:
        """Returns once the orchestrator has recorded that this execution may change things."""
        if not self.effect:
            if not await self.reporter.ask_permit():
                raise NoPermit
            self.effect = True

    def transcribe(self, role: str, text: str) -> None:
        self.reporter.transcribe(role, self.redactor.text(text))
