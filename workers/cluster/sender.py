"""A run's end of the broker. Its methods block, and raise BrokerAway."""

import random
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec
import redis

from evidence.records import Reference
from workers.cluster import connections, keys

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
        self._run_id = run_id
        self._project_id = project_id
        self._lane: int | None = None
        self._queues: set[str] = set()
        self._tickets = [keys.tickets(run_id)]
        self._database = connections.database_of(url)
        self._client = connections.connect(url)
        self._offer = self._client.register_script(keys.OFFER)
        self._take = self._client.register_script(keys.TAKE)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            raise BrokerAway(str(error)) from None

    def publish(self, executions: Sequence[tuple[Reference, tuple[str, str, bool]]]) -> None:
        """As tasks of Celery's protocol 2. With each reference come its label, its queue, and if it needs a process."""
        with self._trying():
            lane = self._choose_lane() if self._lane is None else self._lane
            messages = defaultdict(list)
            for reference, (label, name, needs_process) in executions:
                queue = keys.queue(self._project_id, name, lane, for_processes=needs_process)
                messages[queue].append(self._message(reference, label, queue))
            self._queues.update(messages)
            with self._client.pipeline(transaction=False) as trip:
                trip.eval(keys.OFFER, 1, *self._tickets, *(reference.execution for reference, _ in executions))
                for queue, its_messages in messages.items():
                    trip.lpush(queue, *its_messages)
                trip.execute()

    def _message(self, reference: Reference, label: str, queue: str) -> bytes:
        """In kombu's envelope. Its Producer would cost a quarter of the run's CPU, and a Redis command for each."""
        shown = f"(run={self._run_id!r}, label={label[:_LABEL_CHARACTERS]!r})"
        delivery = {"exchange": "", "routing_key": queue}
        return msgspec.json.encode(
            {
                "body": msgspec.json.encode((reference, {}, _NO_CANVAS)),  # msgspec writes bytes as base64
                "content-type": "application/json",
                "content-encoding": "utf-8",
                "headers": {"task": keys.TASK, "id": reference.execution, "argsrepr": shown, "kwargsrepr": "{}"},
                "properties": {
                    "body_encoding": "base64",
                    "delivery_tag": reference.execution,
                    "delivery_info": delivery,
                },
            }
        )

    def renew_tickets(self) -> None:
        with self._trying():
            self._offer(self._tickets, [])
            if self._lane is not None:
                self._client.set(keys.lane_owner(self._project_id, self._lane), self._run_id, ex=keys.TICKET_SECONDS)

    def unserved(self, names: list[str]) -> list[str]:
        channels = [keys.queue_channel(self._database, self._project_id, name) for name in names]
        with self._trying():
            counts = self._client.pubsub_numsub(*channels)
        return [name for name, (_, workers) in zip(names, counts, strict=True) if not workers]

    def withdraw(self, executions: list[str]) -> None:
        with self._trying():
            self._take(self._tickets, executions)

    def queued(self) -> set[str]:
        with self._trying():
            messages = [message for queue in self._queues for message in self._client.lrange(queue, 0, -1)]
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

    def leave(self) -> None:
        with self._trying():
            self._client.publish(keys.run_channel(self._run_id), "")  # wakes the listener
            if self._lane is not None:
                self._client.delete(keys.lane_owner(self._project_id, self._lane))

    def close(self) -> None:
        self._client.close()

    def _choose_lane(self) -> int:
        """One that no other run has, while there is such a one."""
        owners = ((lane, keys.lane_owner(self._project_id, lane)) for lane in range(keys.LANES))
        free = (
            lane for lane, owner in owners if self._client.set(owner, self._run_id, nx=True, ex=keys.TICKET_SECONDS)
        )
        self._lane = next(free, random.randrange(keys.LANES))
        return self._lane
