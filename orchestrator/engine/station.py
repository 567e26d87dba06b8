"""One model's traffic in one run: each request's turn, and what follows from how it went."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from evidence.records import NO_RETRIES, Call, Trouble, Usage
from orchestrator.engine.health import Health
from orchestrator.engine.pace import LONGEST_HOLD_SECONDS
from orchestrator.engine.pacer import Pacer
from orchestrator.engine.performing import OpenCall
from orchestrator.engine.spec import CallSpec

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60.0
# A request that is refused this often while others pass is too large for the limit, and waiting won't help.
_FREE_REFUSALS = 8
_BYTES_A_TOKEN = 4


@dataclass(slots=True, eq=False)
class Flight:
    """An agent's execution."""

    execution: str
    wanted: OpenCall
    station: "Station"
    allowance: int | None = None
    in_backlog: bool = False
    request: int = 0  # the number of its request in flight, or 0
    sent_at: float = 0.0
    estimate: int = 0  # the tokens that its request in flight was paced for
    tokens: int = 0  # reported so far
    begun: bool = False
    counted: bool = False  # as an agent, against the cap
    has_had_answer: bool = False
    is_probe: bool = False  # its latest request went during an outage
    first_failed: int = 0  # since its last answered request
    refusals: int = 0
    retries: int = 0
    waiting: asyncio.Task[str | None] | None = None

    @property
    def call(self) -> Call:
        return self.wanted.call

    @property
    def spec(self) -> CallSpec:
        return self.wanted.spec


class Station:
    def __init__(self, pacer: Pacer, others_wait: Callable[[], bool], say: Callable[[str], None]) -> None:
        self.pacer = pacer
        self.health = Health()
        self.flights = 0
        self.landed = asyncio.Event()
        self._others_wait = others_wait
        self._say = say
        self._told_of_refusals = False
        self._usual_output = 256.0

    def go_unasked(self, flight: Flight) -> None:
        self.pacer.in_flight += 1
        self._went(flight)

    async def wait_for_turn(self, flight: Flight, most_input: int) -> bool:
        flight.estimate = int(most_input / _BYTES_A_TOKEN + self._usual_output)
        granted = await self.pacer.take(flight.estimate, begun=flight.begun)
        self.leave_backlog(flight)
        if granted:
            self._went(flight)
        return granted

    def leave_backlog(self, flight: Flight) -> None:
        if flight.in_backlog:
            flight.in_backlog = False
            self.pacer.leave_backlog()

    def _went(self, flight: Flight) -> None:
        flight.request, flight.sent_at, flight.begun = self.health.next_request(), time.time(), True
        flight.is_probe = self.pacer.outage is not None

    def request_ended(self, flight: Flight, usage: Usage | None, *, answered: bool) -> None:
        """`usage` is the execution's, so far."""
        if not flight.request:
            return
        pacer, sent_at = self.pacer, flight.sent_at
        pacer.release()
        if answered:
            self.health.answered(flight.request, time.time())
            flight.first_failed = flight.refusals = flight.retries = 0
            flight.has_had_answer = True
            if pacer.outage:
                pacer.change(lambda pace, _: pace.answered(sent_at))
        if usage and pacer.limits.tokens_per_minute:
            before, flight.tokens = flight.tokens, usage.tokens
            if flight.tokens > before or not answered:
                excess = flight.tokens - before - flight.estimate
                self._usual_output = max(self._usual_output + answered * excess / 4, 0)
                pacer.change(lambda pace, now: pace.use_tokens(pacer.limits, excess, now))
        flight.request = 0

    async def outwait(self, flight: Flight, trouble: Trouble, usage: Usage) -> str | None:
        """After a failed request. Returns the refusal, if the execution is not to try again."""
        failed = flight.request
        flight.first_failed = flight.first_failed or failed
        lately_sent = 0 if not self.pacer.free else self.pacer.in_flight + self.health.answered_lately(time.time())
        self.request_ended(flight, usage, answered=False)
        counts = True
        if trouble.kind == "rate-limit":
            self.pacer.change(lambda pace, now: pace.refused(trouble.retry_after, lately_sent, now, trouble.message))
            flight.refusals += 1
            if flight.refusals > _FREE_REFUSALS and not self._told_of_refusals:
                self._told_of_refusals = True
                self._say(f"{flight.call.name} keeps meeting a rate limit, and waits for it. {trouble.message}")
            singled_out = flight.refusals > _FREE_REFUSALS and self.health.was_answered_after(flight.first_failed)
            # A program has had retries of its own, and doesn't say how long to wait.
            counts = singled_out or flight.spec.work.needs_process
        elif self.health.is_outage(
            trouble,
            flight.call.id,
            flight.first_failed,
            time.time(),
            suspect=flight.wanted.failed_before,
            others_wait=self._others_wait(),
        ):
            self.pacer.change(lambda pace, now: pace.pause(trouble.message, trouble.retry_after, now))
            return self._stand_aside(flight, trouble)
        elif self.pacer.outage and not self._others_wait():
            self.health.blames_the_calls = True
            self.pacer.change(lambda pace, now: pace.answered(now))
        may_retry = not counts or flight.retries < (flight.spec.limits.retries or 0)
        tries = min(flight.retries + max(flight.refusals - 1, 0), 10) if may_retry else 0
        backoff = min(_FIRST_WAIT_SECONDS * 2**tries * random.uniform(0.5, 1.0), _LONGEST_WAIT_SECONDS)
        asked = trouble.retry_after and min(trouble.retry_after, LONGEST_HOLD_SECONDS) if may_retry else None
        was_paused = self.pacer.outage
        await asyncio.sleep(backoff if asked is None else asked if not counts else max(asked, backoff))
        # Only now is it known whether this error was the first sign of an outage.
        if not counts or was_paused or self.pacer.outage:
            return None
        flight.retries += 1
        return None if may_retry else NO_RETRIES

    def _stand_aside(self, flight: Flight, trouble: Trouble) -> str | None:
        """A failed probe gives its slot to a call that hasn't been tried, in case the fault is in the prompts."""
        is_free_to_go = not (flight.has_had_answer or flight.spec.work.needs_process)
        if flight.is_probe and trouble.kind in ("error", "unavailable") and is_free_to_go and self._others_wait():
            flight.wanted.first_failed, flight.wanted.aside = flight.first_failed, self.pacer.stand_aside
            return "it makes way for another call while its model is paused"
        return None
