"""Single questions to the broker, for commands and metrics. They block, and raise BrokerAway."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from evidence.errors import BrokerAway
from workers.cluster import connections, keys


@contextmanager
def _asking(url: str) -> Iterator[redis.Redis]:
    try:
        with connections.connect(url) as client:
            yield client
    except (redis.RedisError, OSError, ValueError) as error:
        raise BrokerAway(str(error)) from None


def listening_workers(url: str) -> list[str]:
    with _asking(url) as client:
        command = keys.list_worker_channels(connections.database_of(url))
        return keys.workers_of(client.execute_command(*command))  # type: ignore[no-untyped-call]


def hint_to_workers(url: str, workers: list[str], hint: str) -> None:
    with _asking(url) as client:
        for worker in workers:
            client.publish(keys.worker_channel(connections.database_of(url), worker), hint)


def queue_depths(url: str, project_id: str) -> Counter[tuple[str, bool]]:
    """By a queue's name, and whether its calls need a process. Redis keeps no empty list, so none is listed."""
    prefix = keys.queue(project_id, "*", 0).partition("*")[0]
    depths: Counter[tuple[str, bool]] = Counter()
    with _asking(url) as client:
        for key in {redis.utils.str_if_bytes(key) for key in client.scan_iter(f"{prefix}*", 1000, "list")}:
            name = key.removeprefix(prefix).partition(".")[0]
            depths[name, key in keys.lanes(project_id, [name], for_processes=True)] += client.llen(key)
    return depths
