"""The life of a worker process."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn

import kombu
import redis
import uvloop
from celery import bootsteps, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.worker import heartbeat, state
from celery.worker.consumer import Consumer

from evidence import probes
from evidence.errors import FanfoldError
from evidence.project import Project
from evidence.redaction import without_password
from evidence.versions import own_version
from evidence.workers import WorkerInfo
from workers.cluster import connections, keys, transport
from workers.cluster.app import make_app
from workers.cluster.pool import AsyncioPool
from workers.cluster.presence import Presence
from workers.cluster.redis_link import RedisLink
from workers.cluster.screen import Screen
from workers.cluster.wire import Wire, listen
from workers.open_files import lack_of_room, room_for_calls
from workers.probing import answer_probe
from workers.worker import Worker, logger, new_worker_id

BLIND_REMEDY = "Start it in the run's project, on the shared filesystem, or name that folder with --project."
_EVENT_DELAY_SECONDS = 0.2
_EVENTS_IN_A_MESSAGE = 512  # Celery's 24 would cost a round trip for every eight calls


class PromptConsumer(Consumer):
    _flush_due = 0.0

    def on_send_event_buffered(self) -> None:
        """Calls that end one by one would cost two round trips each, if events left on every turn of the loop."""
        if (now := time.monotonic()) >= self._flush_due:
            self._flush_due = now + _EVENT_DELAY_SECONDS
            self.hub.call_later(_EVENT_DELAY_SECONDS, self._flush_events)

    def create_task_handler(self) -> Any:
        """Called on each connection, which has a new dispatcher."""
        self.event_dispatcher.buffer_limit = _EVENTS_IN_A_MESSAGE
        return super().create_task_handler()

    def ensure_connected(self, connection: Any) -> Any:
        """Celery's own wait grows to 30 s, for which a run would stand still after Redis is back."""
        return connection.ensure_connection(
            interval_start=0.2, interval_step=0.2, interval_max=1, callback=state.maybe_shutdown
        )


class PromptHeart(heartbeat.Heart):
    """Celery's own retries an event for ever, silently, and deaf to SIGTERM. This one has the worker reconnect."""

    def _send(self, event: str, retry: bool = False) -> None:
        unsent = len(self.eventer._outbound_buffer)
        super()._send(event, retry=False)
        if event == "worker-heartbeat" and len(self.eventer._outbound_buffer) > unsent:
            raise redis.ConnectionError("The broker didn't take a heartbeat.")


class ProcessSlots(bootsteps.ConsumerStep):
    """Calls that start a process come on a channel of their own, which fetches one only for a free process slot."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    size: ClassVar[int]
    queues: ClassVar[list[str]]

    def start(self, consumer: Any) -> None:
        self._on_message = consumer.create_task_handler()
        consumer.process_slots = self
        super().start(consumer)

    def get_consumers(self, channel: Any) -> list[Any]:
        channel.basic_qos(0, self.size, False)
        return [
            kombu.Consumer(channel, list(map(kombu.Queue, self.queues)), on_message=self._on_message, accept=["json"])
        ]


class WorkerProcess:
    def __init__(
        self,
        project: Project,
        url: str,
        slots: int,
        process_slots: int,
        queues: Sequence[str] = ("default",),
        *,
        private: bool = False,
    ) -> None:
        """A run's `private` workers are all alike, so what one can't do fails, as it would embedded."""
        self._screen = None if private else Screen(project)
        self._project = project
        self._url = url
        self._slots = slots
        self._process_slots = process_slots
        self._queues = queues
        self._name = new_worker_id()
        self._variables = dict(os.environ)  # Celery's own are about to be taken out, and others put in
        self._strangers: set[str] = set()
        self._loop = uvloop.new_event_loop()

    def run(self) -> NoReturn:
        """Until SIGTERM or Ctrl-C, which let the calls in flight finish."""
        logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
        logger.setLevel(logging.INFO)
        warnings.simplefilter("ignore", SecurityWarning)
        heartbeat.Heart = PromptHeart  # Celery has no setting for it
        if self._slots > (room := room_for_calls()):
            logger.warning(lack_of_room(self._slots, room))
            self._slots = room
        app = make_app(self._url, self._project.id, self._queues)
        ProcessSlots.size = self._process_slots
        ProcessSlots.queues = keys.lanes(self._project.id, self._queues, for_processes=True)
        app.steps["consumer"].add(ProcessSlots)
        self._presence = Presence(self._project, self._describe, self._die)
        threading.Thread(target=self._loop.run_forever, name="executions", daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        signals.task_revoked.connect(self._on_revoked)
        signals.worker_ready.connect(self._on_ready)
        self._celery = app.Worker(
            hostname=f"fanfold@{self._name}",
            pool_cls=AsyncioPool,
            consumer_cls=PromptConsumer,
            concurrency=self._slots,
            task_events=True,
            without_gossip=True,
            without_mingle=True,
            quiet=True,
        )
        AsyncioPool.flush_events = self._celery.consumer._flush_events
        gc.freeze()
        gc.set_threshold(20_000, 20, 100)  # above what the calls in flight hold, so most end unvisited
        self._celery.start()
        self._presence.stop()
        os._exit(self._celery.exitcode or 0)  # threads that wait on a provider must not hold the exit

    def _describe(self) -> WorkerInfo:
        running = dict(transport.running)
        return WorkerInfo(
            name=self._name,
            host=socket.gethostname(),
            pid=os.getpid(),
            version=own_version(),
            root=str(self._project.root),
            slots=self._slots,
            process_slots=self._process_slots,
            queues=list(self._queues),
            in_flight=sum(running.values()),
            processes_in_flight=sum(running.get(queue, 0) for queue in ProcessSlots.queues),
            draining=state.should_stop is not None,
            turns_away=self._screen.reasons() if self._screen else {},
        )

    async def _open(self) -> None:
        AsyncioPool.loop = self._loop
        AsyncioPool.worker = Worker(
            self._project,
            self._name,
            RedisLink(Wire(self._url)),
            on_fault=self._die,
            on_blind=self._on_blind,
            broker=self._url,
            screen=self._screen,
            variables=self._variables,
            process_slots=self._process_slots,
        )

    def _on_ready(self, **_: Any) -> None:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))  # Celery would restart itself, cutting calls off
        warnings.simplefilter("ignore", CPendingDeprecationWarning)  # only now, since Celery turns it on as it starts
        database = connections.database_of(self._url)
        channels = [keys.queue_channel(database, self._project.id, name) for name in self._queues]
        listening = listen(self._url, [*channels, keys.worker_channel(database, self._name)], self._on_hint)
        self._listener = asyncio.run_coroutine_threadsafe(listening, self._loop)
        logger.info(
            "Worker %s is ready: %d slots and %d for processes, queue %s, project %s, broker %s",
            *(
                self._name,
                self._slots,
                self._process_slots,
                ", ".join(self._queues),
                self._project.root,
                without_password(self._url),
            ),
        )

    def _on_revoked(self, request: Any, terminated: bool, **_: Any) -> None:
        if not terminated:
            self._celery.pool.record_revoked(request.args)

    def _on_hint(self, hint: str) -> None:
        if hint.startswith(probes.HINT):
            asyncio.get_running_loop().run_in_executor(None, self._answer_probe, hint.removeprefix(probes.HINT))
        elif not hint.startswith(keys.STRANGER):
            AsyncioPool.worker.read_orders(hint)
        elif hint not in self._strangers:
            self._strangers.add(hint)
            logger.warning(
                "Run %r is waiting for a worker, but this one can't see its project's files from %s. %s",
                *(hint.removeprefix(keys.STRANGER), self._project.root, BLIND_REMEDY),
            )

    def _answer_probe(self, name: str) -> None:
        try:
            answer_probe(self._project, name, self._name)
        except (OSError, FanfoldError):
            logger.warning("`fanfold doctor` left a file that this worker can't see or answer. %s", BLIND_REMEDY)

    def _on_blind(self, problem: str) -> None:
        """It stays, so that the run can name it, but takes nothing more that it would lose."""
        logger.error("%s\n%s", problem, BLIND_REMEDY)
        self._presence.stop()
        consumer = self._celery.consumer
        consumer.call_soon(consumer.process_slots.stop, consumer)
        ProcessSlots.queues = []
        for queue in keys.lanes(self._project.id, self._queues, for_processes=False):
            consumer.call_soon(consumer.cancel_task_queue, queue)

    def _die(self, fault: Exception) -> None:
        """An answer that can't be recorded would be paid for and lost. The run sends its calls elsewhere."""
        logger.critical("%s This worker exits. Make room, or mend the mount, and start it again.", fault)
        os._exit(1)
