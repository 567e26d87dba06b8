"""Between a session, which knows what a call means, and whatever gets its answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from evidence.records import Call, Conversation, Settled
from orchestrator.engine.replay import Fresh, Hold, Reuse
from orchestrator.engine.spec import CallSpec


@dataclass(slots=True, eq=False)
class OpenCall:
    """A call that needs an answer, with what one of its executions leaves for the next."""

    call: Call
    spec: CallSpec
    failed_before: bool  # in an earlier run
    on_start: Callable[[], None]  # before each execution, once it has a slot. Raises Halted if it may not start.
    continues: Conversation | None = None
    # From an execution that made way for others during an outage.
    first_failed: int = 0
    aside: Callable[[], Awaitable[None]] | None = None  # waits until it is to try again


class Performer(Protocol):
    """For real, or in a dry run."""

    def decided(self, call: Call, decision: Reuse | Fresh | Hold) -> None: ...

    async def outwait_inherited(self, call: Call) -> None: ...

    async def perform(self, wanted: OpenCall) -> Settled: ...

    def is_uncertain(self, call: Call) -> bool: ...

    def can_afford(self, agents: list[CallSpec]) -> bool: ...
