"""A run's end of the broker. Its methods block, and raise BrokerAway."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import kombu
import msgspec
import redis
from kombu.exceptions import KombuError

from evidence.records import Reference
from workers.cluster import connections, keys
from workers.cluster.transport import Transport

_NO_CANVAS = {"callbacks": None, "errbacks": None, "chain": None, "chord": None}
_LABEL_CHARACTERS = 80


class BrokerAway(Exception):
    """What was being done may or may not have happened."""


class _Headers(msgspec.Struct):
    id: str = ""


class _Message(msgspec.Struct):
    headers: _Headers = msgspec.field(default_factory=_Headers)


class Sender:
    def __init__(self, url: str, project_id: str, run_id: str) -> None:
        self._url = url
        self._run_id = run_id
        self._queue = keys.queue(project_id)
        self._tickets = [keys.tickets(run_id)]
        self._database = connections.database_of(url)
        self._client = connections.connect(url)
        self._offer = self._client.register_script(keys.OFFER)
        self._take = self._client.register_script(keys.TAKE)
        self._producer: kombu.Producer | None = None

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, KombuError, OSError) as error:
            self._drop_producer()
            raise BrokerAway(str(error)) from None

    def publish(self, executions: list[tuple[Reference, str]]) -> None:
        """Each reference with its call's label, as a task of Celery's protocol 2."""
        with self._trying():
            self._offer(self._tickets, [reference.execution for reference, _ in executions])
            producer = self._producer or self._open_producer()
            with producer.batch():
                for reference, label in executions:
                    shown = f"(run={self._run_id!r}, label={label[:_LABEL_CHARACTERS]!r})"
                    producer.publish(
                        msgspec.json.encode((reference, {}, _NO_CANVAS)),
                        routing_key=self._queue,
                        content_type="application/json",
                        content_encoding="utf-8",
                        headers={"task": keys.TASK, "id": reference.execution, "argsrepr": shown, "kwargsrepr": "{}"},
                    )

    def renew_tickets(self) -> None:
        with self._trying():
            self._offer(self._tickets, [])

    def withdraw(self, executions: list[str]) -> None:
        with self._trying():
            self._take(self._tickets, executions)

    def queued(self) -> set[str]:
        with self._trying():
            messages = self._client.lrange(self._queue, 0, -1)
        found = set()
        for message in messages:
            with suppress(ValueError):
                found.add(msgspec.json.decode(message, type=_Message).headers.id)
        return found

    def listening(self) -> list[str]:
        prefix = keys.worker_channel(self._database, "")
        with self._trying():
            channels = self._client.pubsub_channels(f"{prefix}*")
        return [redis.utils.str_if_bytes(channel).removeprefix(prefix) for channel in channels]

    def nudge(self, worker: str, *, stranger: bool = False) -> None:
        with self._trying():
            hint = keys.STRANGER + self._run_id if stranger else self._run_id
            self._client.publish(keys.worker_channel(self._database, worker), hint)

    def listen(self, on_notice: Callable[[str], None], subscribed: threading.Event, ended: threading.Event) -> None:
        """Takes a thread of its own until `ended`."""
        while not ended.is_set():
            try:
                with self._client.pubsub() as subscription:
                    subscription.subscribe(keys.run_channel(self._run_id))
                    while not ended.is_set():
                        message = subscription.get_message(timeout=1)
                        if message and message["type"] == "message":
                            on_notice(message["data"].decode(errors="replace"))
                        elif message:
                            subscribed.set()
            except (redis.RedisError, OSError, ValueError):
                ended.wait(0.25)

    def wake_listener(self) -> None:
        with self._trying():
            self._client.publish(keys.run_channel(self._run_id), "")

    def close(self) -> None:
        self._drop_producer()
        self._client.close()

    def _open_producer(self) -> kombu.Producer:
        connection = kombu.Connection(
            self._url,
            transport=Transport,
            transport_options={**connections.TRANSPORT_OPTIONS, "max_retries": 0},
            ssl=connections.tls_options(self._url),
        )
        self._producer = kombu.Producer(connection.channel(), auto_declare=False)
        return self._producer

    def _drop_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            with suppress(redis.RedisError, KombuError, OSError):
                producer.channel.close()
