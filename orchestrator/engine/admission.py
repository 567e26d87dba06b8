"""Every model request of a run passes here: its budget, its model's pace, and its retries.

Admission follows each agent's execution as a `Flight`, and keeps a `Station` for each model. The station decides what
follows a failed request, from the model's `Health` in this run, and has a `Pacer` queue requests for their turns. The
turns come from the `Pace`, which all the project's runs share through a file.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from evidence.board import Board
from evidence.errors import FanfoldError
from evidence.estimates import most_tokens
from evidence.executions import Execution
from evidence.records import Turn, Usage
from evidence.work import AgentWork, Model
from orchestrator.engine.branch import digest
from orchestrator.engine.budget import Budget, Charge
from orchestrator.engine.errors import Halt, Halted
from orchestrator.engine.gate import Gate
from orchestrator.engine.halting import Halting
from orchestrator.engine.pace import Pace
from orchestrator.engine.pacer import Pacer
from orchestrator.engine.performing import OpenCall
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.station import Flight, Station
from orchestrator.engine.tracebacks import describe
from orchestrator.engine.voice import Voice

_ALWAYS_ASK = -1  # an allowance that no request fits
_ENDING = "its run is ending"
# With these, the model itself was in order.
_ANSWERED = (None, "empty-answer", "refused-answer", "cut-off-answer", "invalid-answer", "missing-file")
_NOT_THE_MODELS = ("cancelled", "revoked", "worker-lost")


class Admission:
    def __init__(
        self,
        boards: Path,
        run_id: str,
        budget: Budget | None,
        gate: Gate,
        halting: Halting,
        voice: Voice,
        *,
        reserving: bool,
    ) -> None:
        self.budget = budget
        self.outages: dict[str, str] = {}  # a notice, by model
        self._halting = halting
        self._voice = voice
        self._gate = gate
        self._boards = boards
        self._run_id = run_id
        self._reserving = reserving
        self._stations: dict[tuple[str | None, ...], Station] = {}
        self._flights: dict[str, Flight] = {}
        self.is_shut = False

    async def admit(self, execution: str, wanted: OpenCall) -> int | None:
        """Before an agent's execution is sent. Returns its allowance. `closed` must follow, whatever happens."""
        spec = wanted.spec
        assert isinstance(spec.work, AgentWork)
        station = self._station(spec.work.model)
        if station.health.seems_hopeless:
            await self._stop_if_hopeless(station)
        self._halt_unless_room()
        flight = self._flights[execution] = Flight(execution, wanted, station, first_failed=wanted.first_failed)
        station.flights += 1
        if self._reserving and station.pacer.free:
            flight.allowance = _most_input(spec)
            if not await self._reserve(flight, flight.allowance):
                raise Halted
        if station.pacer.free:
            station.go_unasked(flight)
        else:
            if self.budget:  # those ahead of it in the backlog may be waiting for this very reservation
                self.budget.settle(execution, Charge(), final=False)
            flight.allowance = _ALWAYS_ASK
            flight.in_backlog = await station.pacer.enter_backlog()
        self._halt_unless_room()
        if self.budget:
            self.budget.agents += 1
            flight.counted = True
        return flight.allowance

    def can_afford(self, agents: list[CallSpec]) -> bool:
        """False, which ends the run, if a cap is sure to stop one of them."""
        budget = self.budget
        if budget is None:
            return True
        reservations = (self._reservation(spec, _most_input(spec)) for spec in agents if self._reserving)
        return budget.require_room_for(len(agents)) and all(map(budget.require_room_to_reserve, reservations))

    def _halt_unless_room(self) -> None:
        if self.is_shut or (self.budget and not self.budget.require_room_for(1)):
            raise Halted

    def turn(self, execution: str, turn: Turn, reply: Callable[[bool, str], None]) -> None:
        flight = self._flights.get(execution)
        if flight is None:
            return reply(False, "the run no longer waits for it")
        if self.budget:
            self.budget.settle(execution, self.budget.charge(flight.call, turn.usage, turn.assumed), final=False)
        flight.waiting = asyncio.create_task(self._decide(flight, turn))
        flight.waiting.add_done_callback(partial(self._decided, reply))
        return None

    def closed(self, execution: Execution) -> None:
        """With no outcome, it was given up: it may still report, if it had started."""
        call, outcome = execution.call, execution.outcome
        started = bool(outcome or execution.workers)
        flight = self._flights.pop(execution.id, None)
        if flight and flight.waiting:
            flight.waiting.cancel()  # first, or settling could grant it a reservation that nobody would settle
        if self.budget and call.is_agent:
            lost = None if started else Charge()
            spent = self.budget.charge(call, outcome.usage, outcome.assumed) if outcome else lost
            self.budget.settle(execution.id, spent, final=spent is not None)
            was_counted = flight.counted if flight else execution.run.id != self._run_id
            self.budget.agents -= was_counted and (not started or bool(flight and flight.wanted.aside))
        if flight is None:
            return
        station = flight.station
        station.leave_backlog(flight)
        station.request_ended(
            flight, outcome.usage if outcome else None, answered=bool(outcome and outcome.cause in _ANSWERED)
        )
        if outcome and outcome.cause not in _NOT_THE_MODELS and not (outcome.cause and flight.wanted.failed_before):
            station.health.call_ended(outcome.cause, outcome.message)
        station.flights -= 1
        station.landed.set()

    def shut(self) -> None:
        """Nothing more is admitted, and whatever waits is turned away."""
        self.is_shut = True
        if self.budget:
            self.budget.shut()
        for station in self._stations.values():
            station.pacer.shut()
            station.landed.set()
        for flight in self._flights.values():
            if flight.waiting:
                flight.waiting.cancel()

    def close(self) -> None:
        self.shut()
        for station in self._stations.values():
            station.pacer.close()

    async def _decide(self, flight: Flight, turn: Turn) -> str | None:
        """The refusal, if any."""
        station = flight.station
        if turn.trouble is None:
            station.request_ended(flight, turn.usage, answered=turn.usage != Usage())
        elif refusal := await station.outwait(flight, turn.trouble, turn.usage):
            return refusal
        # The pace comes last, so that a request goes the moment that it has its turn.
        if self.is_shut or (self._reserving and not await self._reserve(flight, turn.input_tokens)):
            return _ENDING
        return None if await station.wait_for_turn(flight, turn.input_tokens) else _ENDING

    def _decided(self, reply: Callable[[bool, str], None], decision: asyncio.Task[str | None]) -> None:
        if not decision.cancelled() and (error := decision.exception()):
            self._end_run(error)
        refusal = _ENDING if decision.cancelled() or decision.exception() else decision.result()
        reply(refusal is None, refusal or "")

    def _end_run(self, error: BaseException) -> None:
        if isinstance(error, FanfoldError):
            self._halting.fail(error)
        else:
            self._halting.drain(
                Halt("failed", "calls", "internal-error", f"Requests can't be paced: {describe(error)}")
            )

    async def _reserve(self, flight: Flight, most_input: int) -> bool:
        assert self.budget
        return await self.budget.reserve(
            flight.execution, self._reservation(flight.spec, most_input), first=flight.begun
        )

    def _reservation(self, spec: CallSpec, most_input: int) -> Charge:
        assert self.budget
        assert isinstance(spec.work, AgentWork)
        return self.budget.charge(spec, Usage(most_input, spec.work.model.max_output_tokens or 0, None))

    async def _stop_if_hopeless(self, station: Station) -> None:
        """Failures come back sooner than answers, so the calls in flight get their say first."""
        health = station.health
        while health.seems_hopeless and station.flights and not self.is_shut:
            station.landed.clear()
            await station.landed.wait()
        if health.seems_hopeless and not self.is_shut:
            message = f"The last {health.streak} calls all failed the same way, so no more were started."
            self._halting.drain(Halt("failed", "calls", str(health.streak_cause), f"{message} {health.streak_message}"))

    def _station(self, model: Model) -> Station:
        identity = (model.api, model.name, model.base_url)
        if identity not in self._stations:
            board = Board(self._boards / f"{digest(msgspec.json.encode(identity))}.json", Pace)
            pacer = Pacer(board, self._run_id, model.limits, partial(self._note_outage, model.name), self._end_run)
            self._stations[identity] = Station(pacer, lambda: self._gate.waiting > 0, self._voice.notice)
        return self._stations[identity]

    def _note_outage(self, model: str, reason: str | None) -> None:
        if reason is None:
            del self.outages[model]
            self._voice.notice(f"Calls to {model} are no longer paused. The run goes on.")
        else:
            self.outages[model] = f"Calls to {model} are paused, and go on by themselves once it answers. {reason}"
            self._voice.notice(self.outages[model])


def _most_input(spec: CallSpec) -> int:
    """A guess that is enough for a plain call. A worker that finds it too small asks for more."""
    work = spec.work
    assert isinstance(work, AgentWork)
    most = most_tokens(work.prompt) + (most_tokens(work.persona) if work.persona else 0)
    if work.choice or work.schema:
        most += 2 * (most_tokens(msgspec.json.encode(work.choice or work.schema).decode()) * 5 // 4 + 160)
    return most
