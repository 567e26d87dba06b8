"""kombu's Redis transport, with bulk fetch, and with no redelivery."""

import itertools
import secrets
import time
from collections import Counter
from typing import Any

import msgspec
from kombu.transport import redis, virtual
from kombu.utils.scheduling import round_robin_cycle

_BULK = 64
_REST_SECONDS = 2.0

# Executions in this process, by queue. The pool keeps the count, since kombu's own starts at zero on reconnecting.
running: Counter[str] = Counter()

_resting_until: dict[str, float] = {}


def rest(queue: str) -> None:
    """Leaves a queue to other workers for a while, or this one would fetch at once what it has just handed back."""
    _resting_until[queue] = time.monotonic() + _REST_SECONDS


class Turns(round_robin_cycle):
    def consume(self, n: int) -> list[str]:
        now = time.monotonic()
        return [queue for queue in self.items[:n] if _resting_until.get(queue, 0) <= now]


class Slots(virtual.QoS):
    restore_at_shutdown = False

    def can_consume_max_estimate(self) -> int:
        if not self.prefetch_count:
            return 1
        return max(int(self.prefetch_count) - sum(running.get(queue, 0) for queue in self.channel._active_queues), 0)

    def can_consume(self) -> bool:
        return running.total() < self.prefetch_count or self.can_consume_max_estimate() > 0


class Channel(redis.Channel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.QoS = Slots
        self._queue_cycle = Turns()
        self._tag_prefix = secrets.token_hex(6)
        self._tags = itertools.count()

    def _queue_bind(self, exchange: str, routing_key: str, pattern: str, queue: str) -> None:
        """A broadcast goes by pub/sub, and needs no table in Redis, where a killed worker's entry would stay."""
        if self.typeof(exchange).type == "fanout":
            self._fanout_queues[queue] = exchange, routing_key.replace("#", "*")
        else:
            super()._queue_bind(exchange, routing_key, pattern, queue)

    def _refresh_bindings(self, queues: list[str]) -> None:
        """kombu would put such an entry back."""
        super()._refresh_bindings([queue for queue in queues if queue not in self._fanout_queues])

    def _next_delivery_tag(self) -> str:
        return f"{self._tag_prefix}{next(self._tags)}"  # a UUID costs a system call

    def _brpop_read(self, **options: Any) -> bool:
        """After the message that woke us, takes as many as there are free slots, in one round trip."""
        super()._brpop_read(**options)
        # An idle worker's first task is often alone, as in a chain, and shouldn't wait for a look that finds nothing.
        if self.qos.prefetch_count and not self._closing and self._queue_cycle.items and running.total() > 1:
            queue = self._queue_cycle.items[-1]  # the one just read has gone to the back
            if room := min(self.qos.can_consume_max_estimate(), _BULK):
                for message in self.client.rpop(queue, room) or ():
                    self.connection._deliver(msgspec.json.decode(message), queue)
        return True


class Transport(redis.Transport):
    Channel = Channel
