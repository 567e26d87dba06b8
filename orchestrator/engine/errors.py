"""How calls and groups fail, as a workflow sees it."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from evidence.documents import Status
from evidence.errors import FanfoldError
from evidence.records import Call

T = TypeVar("T")


@dataclass(slots=True)
class Outcome(Generic[T]):
    """How a branch or a call ended. `key` is a branch's key, else its index; or a call's label."""

    key: str | int
    ok: bool
    value: T | None = None
    cause: str | None = None
    message: str | None = None


class WorkflowError(FanfoldError):
    """The workflow used Fanfold wrongly."""


class CallFailed(FanfoldError):
    def __init__(self, call: Call, cause: str, message: str) -> None:
        super().__init__(f"The call {call.name} failed ({cause}): {message}")
        self.call = call
        self.label = call.label
        self.cause = cause
        self.message = message


class Declined(FanfoldError):
    """The operator chose not to answer."""


class GroupFailed(FanfoldError):
    """Raised once every branch has ended. `outcomes` are in declared order; `first_error` is the first exception."""

    def __init__(self, title: str, outcomes: list[Outcome[Any]], first_error: BaseException | None) -> None:
        failed = [outcome for outcome in outcomes if not outcome.ok]
        reason = first_error if isinstance(first_error, FanfoldError) else failed[0].message
        super().__init__(
            f"{len(failed):,} of {len(outcomes):,} branches of {title} failed. The first, {failed[0].key!r}: {reason}"
        )
        self.outcomes = outcomes
        self.cause = failed[0].cause
        self.first_error = first_error


@dataclass(frozen=True)
class Halt:
    """Why a run ends before its workflow does."""

    status: Status
    stage: str
    cause: str
    message: str
    next: str | None = None  # what to do, if it isn't simply to resume
    spares_admitted: bool = False  # calls that have been sent go on to their ends, even if they are still queued


class Halted(BaseException):
    """Unwinds a branch of a run that is ending. Catching it changes nothing about how the run ends."""
