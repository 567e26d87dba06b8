"""A dry run: it walks the workflow on recorded answers, calls nothing and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from evidence.journal import JournalRecord
from evidence.lineage import Past
from evidence.records import Call, ReplayRecord, Settled
from orchestrator.engine import recovery
from orchestrator.engine.brief import Brief
from orchestrator.engine.ending import run_workflow
from orchestrator.engine.errors import Halted
from orchestrator.engine.gate import Gate
from orchestrator.engine.halting import Halting
from orchestrator.engine.performing import OpenCall
from orchestrator.engine.replay import Fresh, Hold, Replay, Reuse
from orchestrator.engine.session import Session
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.tracebacks import describe
from orchestrator.engine.voice import Voice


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


async def walk(brief: Brief, is_alive: Callable[[str], bool]) -> Plan:
    replay = brief.replay()
    planner, recorder = _Planner(brief.past, replay, is_alive), _NoRecorder()
    for invalidation in brief.fresh:
        replay.add(invalidation)
    voice = Voice(brief, recorder, lambda said: None)
    session = Session(brief, None, replay, Gate(brief.concurrency), planner, recorder, Halting(""), voice)
    ended = await run_workflow(session)
    plan = planner.plan
    for question in session.parked:
        plan.calls.append(PlannedCall(question.id, "operator", question.name, "stop", "it asks the operator"))
    plan.complete = ended.returned or ended.error is not None
    plan.error = describe(ended.error) if ended.error else ended.failure_message
    return plan


class _NoRecorder:
    def journal(self, event: JournalRecord) -> None:
        pass

    def record(self, record: ReplayRecord) -> None:
        pass

    def check_lease(self) -> None:
        pass


class _Planner:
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

    async def perform(self, wanted: OpenCall) -> Settled:
        raise Halted

    def is_uncertain(self, call: Call) -> bool:
        return False

    def can_afford(self, agents: list[CallSpec]) -> bool:
        return True

    def _add(self, call: Call, action: Literal["reuse", "run", "wait", "stop"], reason: str) -> None:
        self.plan.calls.append(PlannedCall(call.id, call.label, call.name, action, reason))
