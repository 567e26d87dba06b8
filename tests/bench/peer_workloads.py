"""Fanfold beside its peers. Which peer is best depends on the machine, so each ratio finds it anew.

A peer that is slow to measure, and has never been the best of its kind, runs once.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from tests.bench.drivers.protocol import CONCURRENCY, Job
from tests.bench.http_trials import losing_a_worker, over_http
from tests.bench.meter import Sample
from tests.bench.report import Comparison, Medians, Panel
from tests.bench.systems import (
    WORKERS,
    System,
    celery,
    dbos,
    fanfold_cluster,
    fanfold_embedded,
    langgraph,
    prefect,
    temporal,
)
from tests.bench.trials import driven
from tests.bench.workload import Trial, Workload, scaled

CLUSTER, EMBEDDED = "Fanfold, 2 workers", "Fanfold, embedded"
FANFOLD = {CLUSTER: fanfold_cluster, EMBEDDED: fanfold_embedded}

SOLO, TWO_SOLO, PREFORK = "Celery, 1 solo worker", "Celery, 2 solo workers", "Celery, prefork of 2"
THREADS, ACTIVITIES, DBOS_QUEUE = "Celery, 500 threads", "Temporal, activities", "DBOS, queue"
LOCAL, STEPS, PREFECT = "Temporal, local activities", "DBOS, steps", "Prefect, threads"
SEND, TASKS = "LangGraph, Send", "LangGraph, tasks"

_SHARE = CONCURRENCY // WORKERS
_CELERY = {
    SOLO: celery("solo", workers=1, concurrency=1, prefetch=64),
    TWO_SOLO: celery("solo", workers=2, concurrency=1, prefetch=64),
    PREFORK: celery("prefork", workers=1, concurrency=2, prefetch=64),
    THREADS: celery("threads", workers=1, concurrency=CONCURRENCY, prefetch=4),
}
_WITH_A_QUEUE = {
    **_CELERY,
    ACTIVITIES: temporal(local=False, workers=1, slots=CONCURRENCY),
    DBOS_QUEUE: dbos(queue=True),
}
_IN_PROCESS = {
    SEND: langgraph("send"),
    TASKS: langgraph("tasks"),
    LOCAL: temporal(local=True, workers=1, slots=CONCURRENCY),
    STEPS: dbos(queue=False),
    PREFECT: prefect,
}
_PEERS = _WITH_A_QUEUE | _IN_PROCESS
_SYSTEMS = FANFOLD | _PEERS


def _trials(job: Job, *names: str) -> list[Trial]:
    return [driven(name, _SYSTEMS[name], job) for name in names]


def _lead(
    medians: Medians,
    ours: str,
    peers: Iterable[str],
    what: str = "Time",
    cost: Callable[[Sample], float] = lambda sample: sample.seconds,
    at_least: float | None = None,
) -> Comparison:
    best = min((name for name in peers if name in medians), key=lambda name: cost(medians[name]))
    return Comparison(f"{what}: {best} / {ours}", cost(medians[best]) / cost(medians[ours]), at_least=at_least)


def fanout(scale: float) -> Workload:
    job = Job("fanout", scaled(10_000, scale))

    def compare(medians: Medians) -> list[Comparison]:
        return [
            _lead(medians, CLUSTER, _WITH_A_QUEUE, "Time, the best with a queue", at_least=5),
            _lead(medians, CLUSTER, _IN_PROCESS, "Time, the best in process", at_least=2.5),
            _lead(medians, EMBEDDED, _IN_PROCESS, "Time, the best in process", at_least=4),
        ]

    # With nothing to wait for, local activities gain from a second core.
    on_two_workers = driven(LOCAL, temporal(local=True, workers=WORKERS, slots=_SHARE), job)
    return Workload(
        [*_trials(job, CLUSTER, EMBEDDED, SOLO, TWO_SOLO, SEND), on_two_workers],
        compare,
        once=_trials(job, PREFORK, ACTIVITIES, DBOS_QUEUE, STEPS, PREFECT),
        panel=Panel(f"Fan-out of {job.calls:,}", "seconds", lambda sample: sample.seconds),
    )


def waiting(scale: float) -> Workload:
    job = Job("fanout", scaled(2_000, scale), latency=1)
    ideal = math.ceil(job.calls / job.concurrency) * job.latency

    def excess(sample: Sample) -> float:
        return sample.seconds - ideal

    def compare(medians: Medians) -> list[Comparison]:
        what = f"Time above the ideal {ideal:g} s, the best peer"
        return [_lead(medians, ours, _PEERS, what, excess, at_least=2) for ours in FANFOLD]

    return Workload(
        _trials(job, CLUSTER, EMBEDDED, THREADS, SEND, TASKS, LOCAL),
        compare,
        once=_trials(job, ACTIVITIES, DBOS_QUEUE, STEPS, PREFECT),
        panel=Panel(f"{job.calls:,} calls of 1 s, 500 at once", f"seconds above the ideal {ideal:g}", excess),
    )


def chain(scale: float) -> Workload:
    """One call at a time can use only one worker, and a second costs every system something."""
    job, single = Job("chain", scaled(200, scale)), "Fanfold, 1 worker"

    def compare(medians: Medians) -> list[Comparison]:
        return [
            _lead(medians, CLUSTER, [ACTIVITIES], at_least=4),
            _lead(medians, single, [SOLO], at_least=1),
            _lead(medians, CLUSTER, [TWO_SOLO, PREFORK], "Time, the best Celery of two processes", at_least=1),
            _lead(medians, CLUSTER, _CELERY, "Time, the best Celery", at_least=1),
            _lead(medians, EMBEDDED, _IN_PROCESS, "Time, the best in process", at_least=1),
        ]

    return Workload(
        [
            driven(single, partial(fanfold_cluster, count=1), job),
            *_trials(job, CLUSTER, EMBEDDED, SOLO, TWO_SOLO, PREFORK, ACTIVITIES, TASKS, LOCAL, STEPS),
        ],
        compare,
        once=_trials(job, DBOS_QUEUE, PREFECT),
        panel=Panel(f"Chain of {job.calls:,}", "ms a hop", lambda sample: 1000 * sample.seconds / sample.calls),
    )


def http(scale: float) -> Workload:
    job, reading = Job("fanout", scaled(5_000, scale)), Job("reading", scaled(2_000, scale))
    with_a_tool = f"{CLUSTER}, with a tool turn"

    def cpu(sample: Sample) -> float:
        return 1000 * sample.cpu_seconds / sample.calls

    def compare(medians: Medians) -> list[Comparison]:
        return [
            Comparison("CPU ms a call", cpu(medians[CLUSTER]), at_most=2.5),
            _lead(medians, CLUSTER, _PEERS, "CPU, the best peer", cpu, at_least=2),
            Comparison("CPU a call, with a tool turn / without", cpu(medians[with_a_tool]) / cpu(medians[CLUSTER])),
        ]

    few_at_once = replace(job, concurrency=32)  # costs a peer less CPU than 500
    cheapest = {**_PEERS, LOCAL: temporal(local=True, workers=1, slots=few_at_once.concurrency)}
    send, *others = (over_http(name, cheapest[name], few_at_once) for name in (SEND, LOCAL, SOLO))
    return Workload(
        [over_http(CLUSTER, fanfold_cluster, job), over_http(with_a_tool, fanfold_cluster, reading, turns=2), send],
        compare,
        once=others,
        panel=Panel(f"{job.calls:,} calls over HTTP", "CPU ms a call", cpu, without=with_a_tool),
    )


def killed(scale: float) -> Workload:
    job = Job("fanout", scaled(2_000, scale), latency=1)
    systems: dict[str, System] = {
        CLUSTER: partial(fanfold_cluster, slots=_SHARE),
        ACTIVITIES: temporal(local=False, workers=WORKERS, slots=_SHARE, patience=2),
    }

    def compare(medians: Medians) -> list[Comparison]:
        repeats = (Comparison(f"Calls that ran again: {name}", medians[name].repeats) for name in systems)
        return [_lead(medians, CLUSTER, [ACTIVITIES], at_least=1), *repeats]

    return Workload([losing_a_worker(name, system, job) for name, system in systems.items()], compare)
