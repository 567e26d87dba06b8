"""The stage of a dry run: it walks the workflow on recorded answers, calls nothing and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from evidence.journal import JournalRecord
from evidence.lineage import Past
from evidence.records import Call, ReplayRecord, Settled
from orchestrator.engine import recovery
from orchestrator.engine.errors import Halted
from orchestrator.engine.replay import Fresh, Hold, Replay, Reuse
from orchestrator.engine.spec import CallSpec


@dataclass
class PlannedCall:
    call: str
    label: str
    name: str
    action: Literal["reuse", "run", "wait", "stop"]
    reason: str


@dataclass
class Plan:
    """What a run would do. A branch can't be followed past a call that isn't reused."""

    calls: list[PlannedCall] = field(default_factory=list)
    complete: bool = False  # the workflow got to its end on recorded answers alone
    error: str | None = None  # how it would fail there
    refusal: str | None = None  # why the resume would not begin


class Rehearsal:
    def __init__(self, past: Past, replay: Replay, is_alive: Callable[[str], bool]) -> None:
        self.plan = Plan()
        self._in_flight: set[str] = set()
        for execution in past.executions.values():
            if execution.outcome:
                answered = replay.has_answer(execution.call.id)
                if record := recovery.conclude(execution, awaited=False, answered=answered):
                    replay.add(record)
            elif execution.state == "open" and any(map(is_alive, execution.workers)):
                self._in_flight.add(execution.call.id)
            elif execution.state == "open":
                replay.add(recovery.give_up(execution))

    def journal(self, event: JournalRecord) -> None:
        pass

    def record(self, record: ReplayRecord) -> None:
        pass

    def decided(self, call: Call, decision: Reuse | Fresh | Hold) -> None:
        if isinstance(decision, Fresh):
            self._add(call, "run", decision.reason)
        elif isinstance(decision, Hold):
            self._add(call, "stop", f"it has had its effect, but {decision.reason}")
        elif decision.record.outcome.cause == "unconfirmed":
            self._add(call, "stop", "it is unconfirmed")
        elif decision.record.outcome.cause:
            self._add(call, "reuse", "its failure is replayed")
        else:
            self._add(call, "reuse", "--keep" if decision.kept else "it is unchanged")

    async def outwait_inherited(self, call: Call) -> None:
        if call.id in self._in_flight:
            self._add(call, "wait", "it is still in flight")
            raise Halted

    async def perform(self, call: Call, spec: CallSpec, on_start: Callable[[], None]) -> Settled:
        raise Halted

    def is_uncertain(self, call: Call) -> bool:
        return False

    def can_afford(self, agents: list[CallSpec]) -> bool:
        return True

    def _add(self, call: Call, action: Literal["reuse", "run", "wait", "stop"], reason: str) -> None:
        self.plan.calls.append(PlannedCall(call.id, call.label, call.name, action, reason))
