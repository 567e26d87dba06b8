"""What the soak samples, and whether each stayed level."""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import psutil
import redis

_SAMPLE_SECONDS = 2.0
# By the last word of a gauge's name. A leak of one descriptor, thread, key or connection for each run passes these.
_SLACK = {
    "MB": 4.0,
    "descriptors": 4,
    "threads": 4,
    "keys": 2,
    "kB": 300,
    "connections": 4,
    "bindings": 2,
    "pooled": 32,
}


@dataclass
class Level:
    """Work in hand lifts a gauge for a while, and a leak lifts its floor. So these are the lowest samples of a span."""

    name: str
    earlier: float
    final: float
    peak: float

    @property
    def rose(self):
        return self.final > self.earlier + _SLACK[self.name.split()[-1]]


class Gauges:
    def __init__(self, pids, broker, model_port):
        self._processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        self._broker = broker
        self._model_port = model_port
        self._samples = defaultdict(list)
        self._began = time.monotonic()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)
        self._thread.start()

    def levels(self, seconds):
        """The last eighth of the soak against the third, or the fifth for what a killed Redis brings down."""
        self._done.set()
        self._thread.join()

        def level(name, samples):
            def during(eighth):
                # A killed worker takes its connections along, so their lowest sample is a matter of luck.
                pick = median if name == "Redis, connections" else min
                return pick(value for at, value in samples if eighth - 1 <= 8 * at / seconds < eighth)

            earlier = 5 if name.startswith("Redis") or name.endswith("descriptors") else 3
            return Level(name, during(earlier), during(8), max(value for _, value in samples))

        return [level(name, samples) for name, samples in self._samples.items()]

    def _sample(self):
        while not self._done.wait(_SAMPLE_SECONDS):
            with suppress(redis.RedisError):  # it is away
                for name, value in self._readings():
                    self._samples[name].append((time.monotonic() - self._began, value))

    def _readings(self):
        for name, process in self._processes.items():
            yield f"{name}, MB", process.memory_info().rss / 1e6
            # Connections to the model are kept for a while, so their number follows the last run's concurrency.
            pooled = sum(one.raddr[1:] == (self._model_port,) for one in process.net_connections())
            yield f"{name}, descriptors", process.num_fds() - pooled
            if name == "A worker":
                yield f"{name}, connections pooled", pooled
            yield f"{name}, threads", process.num_threads()
        with redis.Redis.from_url(self._broker.url) as client:
            info = client.info()
            yield "Redis, keys", client.dbsize()
            yield "Redis, Celery's bindings", sum(map(client.scard, client.keys("_kombu.binding.*")))
            yield "Redis, kB", info["used_memory"] / 1e3
            yield "Redis, connections", info["connected_clients"]
