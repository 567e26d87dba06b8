"""Performs a real run's calls: takes a slot, and sends a lost call again."""

from evidence.records import Call, Settled
from orchestrator.engine import recovery
from orchestrator.engine.admission import Admission
from orchestrator.engine.gate import Gate
from orchestrator.engine.performing import OpenCall
from orchestrator.engine.replay import Fresh, Hold, Replay, Reuse
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.supervisor import Supervisor


class LivePerformer:
    def __init__(self, supervisor: Supervisor, admission: Admission, gate: Gate, replay: Replay) -> None:
        self._supervisor = supervisor
        self._admission = admission
        self._gate = gate
        self._replay = replay

    def decided(self, call: Call, decision: Reuse | Fresh | Hold) -> None:
        pass

    async def outwait_inherited(self, call: Call) -> None:
        await self._supervisor.inherited.outwait(call)

    def is_uncertain(self, call: Call) -> bool:
        return any(execution.call.id == call.id for execution in self._supervisor.uncertain())

    def can_afford(self, agents: list[CallSpec]) -> bool:
        return self._admission.can_afford(agents)

    async def perform(self, wanted: OpenCall) -> Settled:
        call, gate = wanted.call, self._gate
        losses = self._replay.losses.pop(call.id, [])
        wanted.continues = self._supervisor.conversations.of(call)
        slots = 0
        try:
            while True:
                needed = recovery.slots_for(len(losses), gate.size)
                if needed != slots:
                    held, slots = slots, 0
                    if held:
                        gate.release(held)
                    await gate.acquire(needed, first=bool(held))
                    slots = needed
                if len(losses) >= recovery.FATAL_LOSSES:
                    wanted.on_start()
                    failure = Settled(losses[-1], call, recovery.kept_killing_workers())
                    await self._supervisor.fail(failure)
                    return failure
                ending = await self._supervisor.send(wanted)
                if isinstance(ending, Settled):
                    if ending.outcome.cause != "cancelled" or self._admission.is_shut:
                        return ending
                    wanted.continues = ending.outcome.conversation  # it was suspended, though this run goes on
                    if wanted.aside:
                        aside, wanted.aside, held, slots = wanted.aside, None, slots, 0
                        gate.release(held)
                        await aside()
                elif ending.worker_lost:
                    losses.append(ending.execution)
        finally:
            gate.release(slots)
