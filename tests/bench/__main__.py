"""The command line, and the rounds."""

import os
import platform
import signal
import sys
import tempfile
from collections import defaultdict
from contextlib import closing

import click

from tests.bench import report
from tests.bench.meter import Sample
from tests.bench.systems import CHECKOUT, ENVIRONMENT
from tests.bench.trials import Trial
from tests.bench.workloads import WORKLOADS, Workload
from tests.support.sandbox import Sandbox

_SCRATCH = CHECKOUT / ".bench"  # the system's temporary folder may be in memory, where a sync costs nothing
_TRIAL_SECONDS = 600


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Times that each is measured.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies the number of calls.")
def main(names: tuple[str, ...], rounds: int, scale: float) -> None:
    """Measure the named workloads, or all. Exits with 1 if a trial fails or, at a scale of 1, a target is missed."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    signal.signal(signal.SIGALRM, _time_out)
    _SCRATCH.mkdir(exist_ok=True)
    load = os.getloadavg()[0]
    measured, compared, failed = {}, {}, []
    for name in dict.fromkeys(names or WORKLOADS):
        workload = WORKLOADS[name](scale)
        measured[name], sound = _measure(name, workload, rounds)
        if sound:
            compared[name] = workload.compare(report.medians_of(measured[name]))
        else:
            failed.append(name)
    judged = scale == 1
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {load:.1f} at the start"
    print(f"{rounds} round(s) on {machine}, Python {platform.python_version()}. CPU and memory include Redis.")
    print(f"\n{report.figures_table(measured)}\n\n{report.comparisons_table(compared, judged=judged)}")
    if failed:
        print(f"\n**A trial failed in: {', '.join(failed)}.**")
    missed = judged and not all(comparison.met for comparisons in compared.values() for comparison in comparisons)
    sys.exit(1 if failed or missed else 0)


def _measure(name: str, workload: Workload, rounds: int) -> tuple[report.Samples, bool]:
    """Also says whether every trial passed. Systems take turns, so that a drift in the machine's speed hits all."""
    samples, sound = defaultdict(list), True
    for number in range(1, rounds + 1):
        for trial in workload.trials if number % 2 else reversed(workload.trials):
            try:
                for row, sample in _in_a_new_project(trial).items():
                    samples[row].append(sample)
                    click.echo(f"{name}, round {number}: {row}: {sample.seconds:.2f} s", err=True)
            except Exception as failure:
                sound = False
                click.echo(f"{name}, round {number} FAILED: {type(failure).__name__}: {failure}", err=True)
    return samples, sound


def _in_a_new_project(trial: Trial) -> dict[str, Sample]:
    with tempfile.TemporaryDirectory(dir=_SCRATCH) as folder, closing(Sandbox(folder)) as sandbox:
        sandbox.env.update(ENVIRONMENT)
        sandbox.write("fanfold.toml", "")  # or the checkout could be taken for the project
        signal.alarm(_TRIAL_SECONDS)
        try:
            return trial(sandbox)
        finally:
            signal.alarm(0)


def _time_out(*_: object) -> None:
    raise TimeoutError(f"it did not finish in {_TRIAL_SECONDS} s")


if __name__ == "__main__":
    main()
