"""One execution in a worker's hands."""

import asyncio
import math
from collections.abc import Callable

from evidence.records import CallOutcome, Cause, Reference


class Job:
    """`on_done` gets the outcome once it is synced, or None if the execution was not run."""

    __slots__ = ("__weakref__", "cancelled_as", "on_done", "reference", "stalls_at", "task")

    def __init__(self, reference: Reference, on_done: Callable[[CallOutcome | None], None]) -> None:
        self.reference = reference
        self.on_done = on_done
        self.cancelled_as: Cause | None = None
        self.task: asyncio.Task[None] | None = None
        self.stalls_at = math.inf

    def cancel(self, cause: Cause) -> None:
        if self.cancelled_as is None:
            self.cancelled_as = cause
            if self.task:
                self.task.cancel()
