"""How many of a project's messages wait in each of the broker's queues."""

from collections import Counter

import redis

from workers.cluster import connections, keys
from workers.cluster.sender import BrokerAway


def queue_depths(url: str, project_id: str) -> Counter[tuple[str, bool]]:
    """By a queue's name, and whether its calls need a process. Redis keeps no empty list, so none is listed."""
    prefix = keys.queue(project_id, "*", 0).partition("*")[0]
    try:
        with connections.connect(url) as client:
            lists = {redis.utils.str_if_bytes(key) for key in client.scan_iter(f"{prefix}*", 1000, "list")}
            depths: Counter[tuple[str, bool]] = Counter()
            for key in lists:
                name = key.removeprefix(prefix).partition(".")[0]
                depths[name, key in keys.lanes(project_id, [name], for_processes=True)] += client.llen(key)
            return depths
    except (redis.RedisError, OSError, ValueError) as error:
        raise BrokerAway(str(error)) from None
