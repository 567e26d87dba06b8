"""A Celery pool that runs every task on one asyncio loop.

Celery's thread owns the broker connection and the tasks' states. The loop's thread owns the executions. Tasks
cross one way and completions the other, in batches.
"""

import asyncio
import os
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

import msgspec
from billiard.einfo import ExceptionInfo
from celery.concurrency.base import BasePool
from celery.exceptions import InvalidTaskError, Reject

from evidence.records import CallOutcome, Reference
from workers.cluster import transport
from workers.job import Job
from workers.worker import Worker

# In place of an outcome: the task is unclaimed, and goes back to its queue.
HANDED_BACK = CallOutcome(cause="cancelled")


class CallFailed(Exception):
    """Carries a cause to Flower, and nothing that a provider wrote."""


def _failure(error: Exception) -> Any:
    try:
        raise error
    except Exception:
        failure = ExceptionInfo()
    failure.exception = error  # Celery would show the wrapper, without the cause
    return failure


class Task(Job):
    """The handle through which Celery revokes one execution."""

    __slots__ = ("loop",)

    loop: asyncio.AbstractEventLoop

    def terminate(self, signal: int) -> None:
        self.loop.call_soon_threadsafe(self.cancel, "revoked")


class AsyncioPool(BasePool):
    # Celery makes the pool, and passes it no options of ours.
    worker: ClassVar[Worker]
    loop: ClassVar[asyncio.AbstractEventLoop]
    flush_events: ClassVar[Callable[[], None]]

    def on_start(self) -> None:
        self._hub: Any = None
        self._arrived: list[Job] = []
        self._completed: deque[tuple[str, Callable[[Any], None], float, CallOutcome | None]] = deque()
        self._wake_pending = False
        self._wake_reader, self._wake_writer = socket.socketpair()

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub
        hub.add_reader(self._wake_reader.fileno(), self._report_completed)
        self._hand_over()

    def on_apply(
        self,
        target: Any,
        args: tuple[Any, ...],
        kwargs: Any,
        callback: Callable[[Any], None],
        accept_callback: Callable[[int, float], None],
        **options: Any,
    ) -> Task:
        request = args[2]
        queue = request["delivery_info"]["routing_key"]
        task = self._task(request["args"], partial(self._complete, queue, callback, time.monotonic()))
        transport.running[queue] += 1
        accept_callback(os.getpid(), time.monotonic())
        return task

    def record_revoked(self, arguments: Any) -> None:
        """For a task that was revoked in the queue, and so never reaches `on_apply`."""
        self._task(arguments, lambda _: None).cancel("revoked")

    def _task(self, arguments: Any, on_done: Callable[[CallOutcome | None], None]) -> Task:
        try:
            task = Task(msgspec.convert(arguments, Reference), on_done)
        except msgspec.ValidationError as error:
            raise InvalidTaskError(f"Not a reference to a request: {error}") from None
        task.loop = self.loop
        if not self._arrived:
            self._hub.call_soon(self._hand_over)
        self._arrived.append(task)
        return task

    def _hand_over(self) -> None:
        if self._arrived:
            jobs, self._arrived = self._arrived, []
            self.loop.call_soon_threadsafe(self.worker.take, jobs)

    def _complete(self, queue: str, callback: Callable[[Any], None], began: float, outcome: CallOutcome | None) -> None:
        """On the loop's thread."""
        self._completed.append((queue, callback, time.monotonic() - began, outcome))
        if not self._wake_pending:
            self._wake_pending = True
            self.loop.call_soon(self._wake_writer.send, b"!")

    def _report_completed(self) -> None:
        self._wake_reader.recv(4096)
        self._wake_pending = False
        while self._completed:
            queue, callback, runtime, outcome = self._completed.popleft()
            transport.running[queue] -= 1
            if outcome is HANDED_BACK:
                transport.rest(queue)
                with suppress(KeyError, AttributeError):  # its connection has closed, so the run will send it again
                    callback((True, _failure(Reject(requeue=True)), runtime))
            elif outcome is None or outcome.cause is None:
                callback((False, "completed" if outcome else "not run", runtime))
            elif outcome.cause != "revoked":  # Celery has announced that one already
                callback((True, _failure(CallFailed(outcome.cause)), runtime))

    def terminate_job(self, pid: int, signal: int | None = None) -> None:
        """All tasks share one process id. Celery goes on to call `Task.terminate`."""

    def on_stop(self) -> None:
        """A warm shutdown: takes nothing new, and finishes what it has."""
        self._hand_over()
        self._wake_reader.settimeout(1)
        while transport.running.total():
            with suppress(TimeoutError):
                self._report_completed()
        with suppress(Exception):  # the broker may be away, and only Flower would miss them
            AsyncioPool.flush_events()
