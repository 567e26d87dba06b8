"""Celery workers, through Redis."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from evidence.errors import BrokerAway
from evidence.records import Reference
from orchestrator.engine.dispatcher import Route
from orchestrator.engine.spec import DEFAULT_QUEUE
from workers.cluster import connections, envelope, keys
from workers.cluster.wire import Wire, listen

# A broker that hangs must not hold up a start or a stop.
_OPEN_SECONDS = 0.5
_CLOSE_SECONDS = 0.3


class ClusterDispatcher:
    def __init__(self, url: str, project_id: str, run_id: str, *, one_queue: bool = False) -> None:
        """`one_queue`: its workers are the run's own, and all alike."""
        self._url = url
        self._database = connections.database_of(url)
        self._project_id = project_id
        self._run_id = run_id
        self._one_queue = one_queue
        self._wire = Wire(url)
        self._lane = random.SystemRandom().randrange(keys.LANES)  # unless one is free
        self._queues: set[str] = set()
        self._noticed: set[str] = set()

    async def open(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice = on_notice
        subscribed = asyncio.Event()
        channels = [keys.run_channel(self._run_id)]
        self._listener = asyncio.create_task(listen(self._url, channels, self._notice, subscribed.set))
        with suppress(BrokerAway, TimeoutError):
            async with asyncio.timeout(_OPEN_SECONDS):
                free = await self._wire.ask(keys.take_a_lane(self._project_id, self._run_id))
                self._lane = self._lane if free is None else free
                await subscribed.wait()  # without it the first answers would wait for a sweep

    def send(self, executions: list[tuple[Reference, Route]]) -> None:
        """A lost publish isn't tried again: the sweep finds what is missing, and sends new executions."""
        messages = defaultdict(list)
        for reference, route in executions:
            name = DEFAULT_QUEUE if self._one_queue else route.queue
            queue = keys.queue(self._project_id, name, self._lane, for_processes=route.needs_process)
            messages[queue].append(envelope.wrap(reference, self._run_id, route.label, queue))
        self._queues.update(messages)
        self._wire.send(keys.offer(self._run_id, [reference.execution for reference, _ in executions]))
        for queue, its_messages in messages.items():
            self._wire.send(("LPUSH", queue, *its_messages))

    def nudge(self, worker: str, *, stranger: bool = False) -> None:
        hint = keys.STRANGER + self._run_id if stranger else self._run_id
        self._wire.send(("PUBLISH", keys.worker_channel(self._database, worker), hint))

    async def survey(self) -> list[str]:
        self._wire.send(keys.offer(self._run_id, []))
        self._wire.send(("SET", keys.lane_owner(self._project_id, self._lane), self._run_id, "EX", keys.TICKET_SECONDS))
        return keys.workers_of(await self._wire.ask(keys.list_worker_channels(self._database)))

    async def unserved(self, queues: list[str]) -> list[str]:
        if self._one_queue:
            return []
        channels = [keys.queue_channel(self._database, self._project_id, name) for name in queues]
        counts = (await self._wire.ask(("PUBSUB", "NUMSUB", *channels)))[1::2]
        return [name for name, workers in zip(queues, counts, strict=True) if not workers]

    async def queued(self) -> set[str]:
        lists = [await self._wire.ask(("LRANGE", queue, 0, -1)) for queue in list(self._queues)]
        return {envelope.execution_in(message) for messages in lists for message in messages}

    async def withdraw(self, executions: list[str]) -> None:
        await self._wire.ask(keys.take(self._run_id, executions))

    async def close(self) -> None:
        self._listener.cancel()
        for queue in self._queues:
            self._wire.send(keys.take_back(queue, self._run_id))
        self._wire.send(("DEL", keys.lane_owner(self._project_id, self._lane)))
        await self._wire.close(_CLOSE_SECONDS)
        await asyncio.wait([self._listener])

    def _notice(self, worker: str) -> None:
        """Hints that arrive together need one reading of each log."""
        if not self._noticed:
            asyncio.get_running_loop().call_soon(self._pass_on_notices)
        self._noticed.add(worker)

    def _pass_on_notices(self) -> None:
        workers, self._noticed = self._noticed, set()
        for worker in workers:
            self._on_notice(worker)
