"""Lets one run's requests to one model go, at the pace that all the project's runs share."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable

from evidence.board import Board
from evidence.work import RateLimits
from orchestrator.engine.pace import Pace

_NO_LIMITS = RateLimits()
_BATCH_SECONDS = 0.005
_RIVAL_SECONDS = 0.05
_IDLE_SECONDS = 0.5
# Executions on workers that wait for their first turn. They hold slots, so most calls wait in the run instead.
_BACKLOG = 32


class Pacer:
    """`on_pause` hears why the model is paused, or None when it goes on."""

    def __init__(
        self,
        board: Board[Pace],
        run_id: str,
        limits: RateLimits | None,
        on_pause: Callable[[str | None], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.limits = limits or _NO_LIMITS
        self.free = self.limits == _NO_LIMITS  # requests go without asking
        self.outage: str | None = None
        self.in_flight = 0
        self._why_paused: str | None = None
        self._board = board
        self._run_id = run_id
        self._on_pause = on_pause
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._changes: list[Callable[[Pace, float], None]] = []
        self._begun: deque[tuple[int, asyncio.Future[bool]]] = deque()
        self._new: deque[tuple[int, asyncio.Future[bool]]] = deque()
        self._backlog = 0
        self._room = _BACKLOG
        self._outside: deque[asyncio.Future[bool]] = deque()
        self._aside: deque[asyncio.Future[bool]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0
        self._shut = False
        self._pump()

    async def enter_backlog(self) -> bool:
        """If True, `leave_backlog` must follow."""
        entered: asyncio.Future[bool] = self._loop.create_future()
        self._outside.append(entered)
        self._let_in()
        try:
            return await entered
        except asyncio.CancelledError:
            if not entered.cancelled() and entered.result():
                self.leave_backlog()
            raise

    def leave_backlog(self) -> None:
        self._backlog -= 1
        self._let_in()

    async def take(self, tokens: int, *, begun: bool) -> bool:
        """Waits for a request's turn. If True, `release` must follow."""
        if self._shut:
            return False
        if self.free:
            self.in_flight += 1
            return True
        turn: asyncio.Future[bool] = self._loop.create_future()
        (self._begun if begun else self._new).append((tokens, turn))
        self._pump_in(_BATCH_SECONDS)
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.result():
                self.release()
            raise

    async def stand_aside(self) -> None:
        """Until the outage is over, or no other call is left to probe with."""
        if self.outage and not self._shut:
            self._aside.append(self._loop.create_future())
            await self._aside[-1]

    def release(self) -> None:
        self.in_flight -= 1
        if self.limits.concurrency:
            self._pump_in(_BATCH_SECONDS)

    def change(self, change: Callable[[Pace, float], None]) -> None:
        self._changes.append(change)
        self.free = False
        self._pump_in(0)

    def shut(self) -> None:
        self._shut = True
        for waiter in (*self._outside, *self._aside, *(turn for _, turn in (*self._begun, *self._new))):
            if not waiter.done():
                waiter.set_result(False)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._edit(lambda pace: pace.runs.pop(self._run_id, None), create=False)

    def _let_in(self) -> None:
        while self._outside and (self._backlog < self._room or self.free or self._shut):
            if not (entered := self._outside.popleft()).done():
                self._backlog += not self._shut
                entered.set_result(not self._shut)

    def _pump_in(self, seconds: float) -> None:
        due = self._loop.time() + seconds
        if self._timer is None or due < self._due:
            if self._timer:
                self._timer.cancel()
            self._timer, self._due = self._loop.call_later(seconds, self._pump), due

    def _pump(self) -> None:
        self._timer = None
        self._pump_in(_IDLE_SECONDS)
        if not self._edit(self._serve, create=not self.free):
            self._pump_in(_BATCH_SECONDS)

    def _edit(self, change: Callable[[Pace], object], *, create: bool) -> bool:
        """False if it must be tried again."""
        try:
            return self._board.edit(change) if create or self._board.exists() else True
        except Exception as error:  # in a timer it would reach nobody, and every waiter would hang
            self._on_error(error)
            return True

    def _serve(self, pace: Pace) -> None:
        now = time.time()
        share = pace.attend(self._run_id, now)
        share.in_flight = self.in_flight
        for change in self._changes:
            change(pace, now)
        self._changes.clear()
        # Conversations go first, so that they end. But a probe is best made with a call that hasn't failed.
        for waiters in (self._new, self._begun) if pace.outage else (self._begun, self._new):
            while waiters and (waiters[0][1].done() or not pace.wait(self._run_id, self.limits, now)):
                tokens, turn = waiters.popleft()
                if not turn.done():
                    pace.take(self._run_id, self.limits, tokens, now)
                    self.in_flight += 1
                    turn.set_result(True)
        share.waiting = bool(self._begun or self._new)
        if share.waiting:
            wait = pace.wait(self._run_id, self.limits, now)
            # The jitter gives runs that wait for the same moment an even chance.
            self._pump_in((_RIVAL_SECONDS if wait == float("inf") else wait) + random.random() * _BATCH_SECONDS)
        self.free = self.limits == _NO_LIMITS and pace.is_free(now)
        rate = (pace.learned and pace.learned.rate) or (self.limits.requests_per_minute or 0) / 60
        self._room = _BACKLOG + int(rate / 4)
        self._let_in()
        needs_probe = now >= pace.hold_until and not (share.waiting or self._backlog or self.in_flight)
        for _ in range(min(len(self._aside), needs_probe) if pace.outage else len(self._aside)):
            if not (aside := self._aside.popleft()).done():
                aside.set_result(True)
        self.outage = pace.outage
        if (reason := pace.why_paused(now)) != self._why_paused:
            self._why_paused = reason
            self._on_pause(reason)
