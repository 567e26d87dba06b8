"""What is measured, and what it is held to. `scale` multiplies the number of calls."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tests.bench import command_trials, limit_trials, trials
from tests.bench.drivers.protocol import CONCURRENCY, Job
from tests.bench.report import Comparison, Medians
from tests.bench.systems import SLOTS, WORKERS, System, celery, fanfold_cluster, fanfold_embedded, langgraph

CLUSTER, EMBEDDED, LANGGRAPH = "Fanfold, 2 workers", "Fanfold, embedded", "LangGraph, SQLite"

# Which pool is fastest depends on the machine, so each runs, and Fanfold is compared with the best.
_CELERY_FOR_QUICK_CALLS = {
    "Celery, prefork of 2": celery("prefork", workers=1, concurrency=2, prefetch=64),
    "Celery, 1 solo worker": celery("solo", workers=1, concurrency=1, prefetch=64),
    "Celery, 2 solo workers": celery("solo", workers=2, concurrency=1, prefetch=64),
}
_CELERY_FOR_SLOW_CALLS = {
    "Celery, 500 threads": celery("threads", workers=1, concurrency=CONCURRENCY, prefetch=4),
    "Celery, 2 workers of 250 threads": celery("threads", workers=2, concurrency=CONCURRENCY // 2, prefetch=2),
}


@dataclass(frozen=True)
class Workload:
    trials: list[trials.Trial]
    compare: Callable[[Medians], list[Comparison]]


def _scaled(calls: int, scale: float) -> int:
    return math.ceil(calls * scale)


def _side_by_side(job: Job, systems: dict[str, System]) -> list[trials.Trial]:
    return [trials.driven(name, system, job) for name, system in systems.items()]


def _against_celery(medians: Medians, pools: dict[str, System], at_least: float | None = None) -> Comparison:
    best = min(medians[name].seconds for name in pools)
    return Comparison(
        "Calls a second, on workers / the best Celery", best / medians[CLUSTER].seconds, at_least=at_least
    )


def _quick_calls(job: Job, times_celery: float | None = None) -> Workload:
    def compare(medians: Medians) -> list[Comparison]:
        return [
            _against_celery(medians, _CELERY_FOR_QUICK_CALLS, times_celery),
            Comparison("Calls a second, embedded / LangGraph", medians[LANGGRAPH].seconds / medians[EMBEDDED].seconds),
        ]

    systems = {CLUSTER: fanfold_cluster, **_CELERY_FOR_QUICK_CALLS, EMBEDDED: fanfold_embedded, LANGGRAPH: langgraph}
    return Workload(_side_by_side(job, systems), compare)


def fanout(scale: float) -> Workload:
    return _quick_calls(Job("fanout", _scaled(10_000, scale)), times_celery=3)


def chain(scale: float) -> Workload:
    return _quick_calls(Job("chain", _scaled(200, scale)))


def waiting(scale: float) -> Workload:
    job = Job("fanout", _scaled(2_000, scale), latency=1)
    ideal = math.ceil(job.calls / job.concurrency) * job.latency

    def compare(medians: Medians) -> list[Comparison]:
        return [
            Comparison(f"Time / the ideal {ideal:g} s", medians[CLUSTER].seconds / ideal, at_most=1.15),
            _against_celery(medians, _CELERY_FOR_SLOW_CALLS),
        ]

    return Workload(_side_by_side(job, {CLUSTER: fanfold_cluster, **_CELERY_FOR_SLOW_CALLS}), compare)


def replay(scale: float) -> Workload:
    def compare(medians: Medians) -> list[Comparison]:
        status = max(
            medians[name].seconds for name in (command_trials.STATUS_OF_FIRST, command_trials.STATUS_OF_RESUME)
        )
        return [
            Comparison("Seconds to resume", medians[command_trials.RESUME].seconds, at_most=10),
            Comparison("Seconds for the slower `status`", status, at_most=1),
        ]

    return Workload([command_trials.replaying(_scaled(100_000, scale))], compare)


def http(scale: float) -> Workload:
    calls = _scaled(2_000, scale)
    plain, reading = "No tools", "One `read_file`, in two turns"

    def compare(medians: Medians) -> list[Comparison]:
        return [Comparison("CPU, with a tool / without", medians[reading].cpu_seconds / medians[plain].cpu_seconds)]

    without_tools = trials.over_http(plain, Job("fanout", calls), turns=1)
    return Workload([without_tools, trials.over_http(reading, Job("reading", calls), turns=2)], compare)


def sharing(scale: float) -> Workload:
    latency, concurrency = 0.2, 8 * WORKERS * SLOTS
    small = Job("fanout", 10, latency)
    # However small the scale, the large run must still have a queue when the small one begins.
    large = Job("fanout", max(_scaled(20_000, scale), 2 * concurrency), latency, concurrency)

    def compare(medians: Medians) -> list[Comparison]:
        limit = 2 * medians[trials.ALONE].seconds + latency
        return [Comparison(f"Seconds beside {large.calls:,} calls", medians[trials.BESIDE].seconds, at_most=limit)]

    return Workload([trials.sharing_a_fleet(small, large)], compare)


def table(scale: float) -> Workload:
    few = _scaled(20_000, scale)
    many = 10 * few
    about_ten = 12

    def compare(medians: Medians) -> list[Comparison]:
        pairs = zip(command_trials.table_rows(many), command_trials.table_rows(few), strict=True)
        return [
            Comparison(f"Time, {large} / {few:,}", medians[large].seconds / medians[small].seconds, at_most=about_ten)
            for large, small in pairs
        ]

    return Workload([command_trials.mapping_and_exporting(rows) for rows in (few, many)], compare)


def _in_proportion(flow: str, things: str, many: int) -> Workload:
    names = {count: f"{count:,} {things}" for count in (math.ceil(many / 10), many)}
    small, large = names.values()

    def compare(medians: Medians) -> list[Comparison]:
        return [Comparison(f"Time, {large} / {small}", medians[large].seconds / medians[small].seconds, at_most=12)]

    return Workload([command_trials.counting(flow, count, name) for count, name in names.items()], compare)


def children(scale: float) -> Workload:
    return _in_proportion("parent.py", "children", _scaled(1_000, scale))


def artifacts(scale: float) -> Workload:
    return _in_proportion("documents.py", "artifacts", _scaled(10_000, scale))


def limited(scale: float) -> Workload:
    def compare(medians: Medians) -> list[Comparison]:
        accepted, sent = medians[limit_trials.ACCEPTED], medians[limit_trials.SENT]
        return [
            Comparison("Share of the limit used", accepted.calls / accepted.seconds / limit_trials.RATE, at_least=0.85),
            Comparison("Share of requests refused", 1 - accepted.calls / sent.calls, at_most=0.05),
        ]

    return Workload([limit_trials.unannounced_limit(_scaled(1_500, scale))], compare)


WORKLOADS = {
    make.__name__: make for make in (fanout, waiting, chain, replay, http, sharing, limited, table, children, artifacts)
}
