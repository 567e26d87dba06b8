"""The stage of a real run: the gate, the supervisor, and sending a lost call again."""

from collections.abc import Callable

from evidence.journal import JournalRecord
from evidence.records import Call, ReplayRecord, Settled
from orchestrator.engine import recovery
from orchestrator.engine.gate import Gate
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.replay import Fresh, Hold, Replay, Reuse
from orchestrator.engine.scope import current_scope
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.supervisor import Supervisor


class LiveStage:
    def __init__(self, supervisor: Supervisor, ledger: Ledger, gate: Gate, replay: Replay) -> None:
        self._supervisor = supervisor
        self._ledger = ledger
        self._gate = gate
        self._replay = replay

    def journal(self, event: JournalRecord) -> None:
        self._ledger.journal(event)
        if (scope := current_scope.get(None)) and scope.journal:
            scope.journal(event)

    def record(self, record: ReplayRecord) -> None:
        self._ledger.record(record)

    def decided(self, call: Call, decision: Reuse | Fresh | Hold) -> None:
        pass

    async def outwait_inherited(self, call: Call) -> None:
        await self._supervisor.inherited.outwait(call)

    def is_uncertain(self, call: Call) -> bool:
        return any(execution.call.id == call.id for execution in self._supervisor.uncertain())

    def can_afford(self, agents: list[CallSpec]) -> bool:
        return self._supervisor.admission.can_afford(agents)

    async def perform(self, call: Call, spec: CallSpec, on_start: Callable[[], None]) -> Settled:
        gate = self._gate
        losses = self._replay.losses.pop(call.id, [])
        spec.continues = self._supervisor.continuations.of(call)
        slots = 0
        try:
            while True:
                wanted = recovery.slots_for(len(losses), gate.size)
                if wanted != slots:
                    held, slots = slots, 0
                    if held:
                        gate.release(held)
                    await gate.acquire(wanted, first=bool(held))
                    slots = wanted
                if len(losses) >= recovery.FATAL_LOSSES:
                    on_start()
                    failure = Settled(losses[-1], call, recovery.kept_killing_workers())
                    await self._supervisor.fail(failure)
                    return failure
                ending = await self._supervisor.send(call, spec, on_start)
                if isinstance(ending, Settled):
                    if ending.outcome.cause != "cancelled" or self._supervisor.admission.is_shut:
                        return ending
                    spec.continues = ending.outcome.conversation  # it was suspended, though this run goes on
                    if spec.aside:
                        aside, spec.aside, held, slots = spec.aside, None, slots, 0
                        gate.release(held)
                        await aside()
                elif ending.worker_lost:
                    losses.append(ending.execution)
        finally:
            gate.release(slots)
