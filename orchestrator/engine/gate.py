"""The run's concurrency."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_CROWD = 64


class Gate:
    """A first-come semaphore whose holders may take several slots."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.groups_nest = False  # then a branch that is starting may turn into any number
        self._used = 0
        self._opening = 0
        self._starting = 0
        self._waiters: deque[tuple[int, asyncio.Future[None]]] = deque()
        self._uncrowded = asyncio.Event()
        self._admission = asyncio.Lock()

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    @property
    def crowded(self) -> bool:
        """Enough wait to fill every slot at once, so that calls which end together are followed under one sync."""
        coming = len(self._waiters) + self._opening + self._starting
        at_once = self._opening + (self._starting if self.groups_nest else 0)
        return at_once >= _CROWD or coming >= max(self.size, _CROWD)

    @asynccontextmanager
    async def opening(self) -> AsyncIterator[None]:
        """A branch that is making a folder is on its way here, and counts toward the crowd."""
        self._opening += 1
        try:
            yield
        finally:
            self._opening -= 1
            self.release(0)

    async def acquire(self, slots: int, *, first: bool = False) -> None:
        if (first or not self._waiters) and self._used + slots <= self.size:
            self._used += slots
            return
        turn = asyncio.get_running_loop().create_future()
        (self._waiters.appendleft if first else self._waiters.append)((slots, turn))
        try:
            await turn
        except asyncio.CancelledError:
            self.release(0 if turn.cancelled() else slots)
            raise

    def occupy(self) -> None:
        """For an execution that is running already, room or not."""
        self._used += 1

    def release(self, slots: int) -> None:
        self._used -= slots
        waiters = self._waiters
        while waiters and (waiters[0][1].cancelled() or self._used + waiters[0][0] <= self.size):
            wanted, turn = waiters.popleft()
            if not turn.cancelled():
                self._used += wanted
                turn.set_result(None)
        if not self.crowded:
            self._uncrowded.set()

    async def admit_branches(self, just_started: int) -> None:
        """Groups start branches only as fast as calls pass, so later stages get their turn and memory stays small."""
        self._starting += just_started
        asyncio.get_running_loop().call_soon(self._have_started, just_started)
        async with self._admission:
            while self.crowded:
                self._uncrowded.clear()
                await self._uncrowded.wait()

    def _have_started(self, branches: int) -> None:
        """They have had their first step, and so have reached the gate if they are going to."""
        self._starting -= branches
        self.release(0)
