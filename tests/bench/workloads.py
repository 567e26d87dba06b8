"""What is measured, and what it is held to. `scale` multiplies the number of calls."""

import math
from functools import partial

from tests.bench import command_trials, http_trials, limit_trials, size_trials, trials
from tests.bench.breadth.workload import breadth, startup
from tests.bench.drivers.protocol import Job
from tests.bench.peer_workloads import CLUSTER, FANFOLD, chain, fanout, http, killed, waiting
from tests.bench.report import Comparison, Medians
from tests.bench.systems import SLOTS, WORKERS, fanfold_cluster
from tests.bench.workload import Workload, scaled


def crowd(scale: float) -> Workload:
    calls = scaled(10_000, scale)
    job = Job("fanout", calls, latency=5, concurrency=calls)
    system = partial(fanfold_cluster, slots=math.ceil(calls / WORKERS))

    def compare(medians: Medians) -> list[Comparison]:
        return [Comparison(f"Time / the ideal {job.latency} s", medians[CLUSTER].seconds / job.latency, at_most=4)]

    return Workload([http_trials.over_http(CLUSTER, system, job)], compare)


def slow_files(scale: float) -> Workload:
    """A sync is shared by at most the calls in flight, so it is measured with few and with many."""
    cases = {
        f"{name}, {concurrency:,} at once": (system, Job("fanout", scaled(10_000, scale), concurrency=concurrency))
        for concurrency in (500, 4_000)
        for name, system in (FANFOLD | {CLUSTER: partial(fanfold_cluster, slots=concurrency // WORKERS)}).items()
    }
    slowed = {name: f"{name}, slowed" for name in cases}

    def compare(medians: Medians) -> list[Comparison]:
        return [
            Comparison(f"Rate, slowed / not: {name}", medians[name].seconds / medians[slow].seconds, at_least=0.5)
            for name, slow in slowed.items()
        ]

    pairs = (
        (trials.driven(name, system, job), trials.on_slow_files(slowed[name], system, job, 0.005))
        for name, (system, job) in cases.items()
    )
    return Workload([trial for pair in pairs for trial in pair], compare)


def large(scale: float) -> Workload:
    def compare(medians: Medians) -> list[Comparison]:
        status = max(medians[name].seconds for name in (size_trials.STATUS, size_trials.STATUS_OF_RESUME))
        return [
            *(
                Comparison(f"The orchestrator's peak MB, {name}", medians[name].peak_bytes / 1e6, at_most=300)
                for name in (size_trials.RUN, size_trials.RESUME)
            ),
            Comparison("Seconds to resume", medians[size_trials.RESUME].seconds, at_most=10),
            Comparison("Seconds for the slower `status`", status, at_most=1),
        ]

    return Workload([size_trials.running_and_resuming(scaled(100_000, scale))], compare)


def million(scale: float) -> Workload:
    few, many = (Job("fanout", scaled(calls, scale)) for calls in (10_000, 1_000_000))
    small, huge = (f"{job.calls:,} calls on 2 workers" for job in (few, many))

    def compare(medians: Medians) -> list[Comparison]:
        small_rate, huge_rate = (medians[name].calls / medians[name].seconds for name in (small, huge))
        return [Comparison(f"Rate at {many.calls:,} / at {few.calls:,}", huge_rate / small_rate, at_least=0.8)]

    once = [size_trials.and_afterwards(huge, many)]
    return Workload([trials.driven(small, fanfold_cluster, few)], compare, once, trial_seconds=1800)


def sharing(scale: float) -> Workload:
    latency, concurrency = 0.2, 8 * WORKERS * SLOTS
    small = Job("fanout", 10, latency)
    # However small the scale, the large run must still have a queue when the small one begins.
    large = Job("fanout", max(scaled(20_000, scale), 2 * concurrency), latency, concurrency)

    def compare(medians: Medians) -> list[Comparison]:
        limit = 2 * medians[trials.ALONE].seconds + latency
        return [Comparison(f"Seconds beside {large.calls:,} calls", medians[trials.BESIDE].seconds, at_most=limit)]

    return Workload([trials.sharing_a_fleet(small, large)], compare)


def table(scale: float) -> Workload:
    few = scaled(20_000, scale)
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
    return _in_proportion("parent.py", "children", scaled(1_000, scale))


def artifacts(scale: float) -> Workload:
    return _in_proportion("documents.py", "artifacts", scaled(10_000, scale))


def limited(scale: float) -> Workload:
    def compare(medians: Medians) -> list[Comparison]:
        accepted, sent = medians[limit_trials.ACCEPTED], medians[limit_trials.SENT]
        return [
            Comparison("Share of the limit used", accepted.calls / accepted.seconds / limit_trials.RATE, at_least=0.85),
            Comparison("Share of requests refused", 1 - accepted.calls / sent.calls, at_most=0.05),
        ]

    return Workload([limit_trials.unannounced_limit(scaled(1_500, scale))], compare)


WORKLOADS = {
    make.__name__: make
    for make in (
        *(fanout, chain, waiting, http, killed),
        *(crowd, slow_files, large, million),
        *(sharing, limited, table, children, artifacts),
        *(startup, breadth),
    )
}
