"""Celery workers, through Redis. kombu blocks, so one thread talks to the broker, in the order it is asked to."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from evidence.records import Reference
from orchestrator.engine.dispatcher import Away, Route
from orchestrator.engine.spec import DEFAULT_QUEUE
from workers.cluster.sender import BrokerAway, Sender

T = TypeVar("T")


class ClusterDispatcher:
    def __init__(self, url: str, project_id: str, run_id: str, *, one_queue: bool = False) -> None:
        """`one_queue`: its workers are the run's own, and all alike."""
        self._one_queue = one_queue
        self._sender = Sender(url, project_id, run_id)
        self._errands: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any] | None] | None] = queue.SimpleQueue()
        self._unsent: queue.SimpleQueue[list[tuple[Reference, Route]]] = queue.SimpleQueue()
        self._nudges: set[tuple[str, bool]] = set()
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []

    async def open(self, on_notice: Callable[[str], None]) -> None:
        loop = asyncio.get_running_loop()
        subscribed = threading.Event()

        def pass_on(worker: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                if not self._closed.is_set():
                    loop.call_soon_threadsafe(on_notice, worker)

        for work in (self._run_errands, partial(self._sender.listen, pass_on, subscribed, self._closed)):
            self._threads.append(threading.Thread(target=work, name="broker", daemon=True))
            self._threads[-1].start()
        subscribed.wait(0.5)  # without it the first answers would wait for a sweep

    def send(self, executions: list[tuple[Reference, Route]]) -> None:
        if self._one_queue:
            executions = [(reference, route._replace(queue=DEFAULT_QUEUE)) for reference, route in executions]
        self._unsent.put(executions)
        self._errands.put((self._publish, None))

    def nudge(self, worker: str, *, stranger: bool = False) -> None:
        if (worker, stranger) not in self._nudges:
            self._nudges.add((worker, stranger))
            self._errands.put((partial(self._nudge, worker, stranger), None))

    async def survey(self) -> list[str]:
        await self._ask(self._sender.renew_tickets)
        return await self._ask(self._sender.listening)

    async def unserved(self, queues: list[str]) -> list[str]:
        return [] if self._one_queue else await self._ask(partial(self._sender.unserved, queues))

    async def queued(self) -> set[str]:
        return await self._ask(self._sender.queued)

    async def withdraw(self, executions: list[str]) -> None:
        await self._ask(partial(self._sender.withdraw, executions))

    async def close(self) -> None:
        self._closed.set()
        self._errands.put((self._sender.leave, None))
        self._errands.put(None)
        self._threads[0].join(0.3)  # a broker that hangs must not hold up a stop

    async def _ask(self, errand: Callable[[], T]) -> T:
        reply: Future[T] = Future()
        self._errands.put((errand, reply))
        return await asyncio.wrap_future(reply)

    def _publish(self) -> None:
        """A failed publish isn't tried again: the sweep finds what is missing, and sends new executions."""
        executions = []
        while not self._unsent.empty():
            executions += self._unsent.get()
        if executions:
            self._sender.publish(executions)

    def _nudge(self, worker: str, stranger: bool) -> None:
        self._nudges.discard((worker, stranger))
        self._sender.nudge(worker, stranger=stranger)

    def _run_errands(self) -> None:
        while entry := self._errands.get():
            errand, reply = entry
            if reply is None:
                with suppress(BrokerAway):
                    errand()
            elif reply.set_running_or_notify_cancel():
                try:
                    reply.set_result(errand())
                except BrokerAway as away:
                    reply.set_exception(Away(str(away)))
        self._threads[1].join(2)
        self._sender.close()
