"""The command line, and the rounds."""

import signal
import sys
import time
from collections import defaultdict
from pathlib import Path

import click

from tests.bench.meter import Sample
from tests.bench.project import SCRATCH, new_project
from tests.bench.report import Samples
from tests.bench.results import Results
from tests.bench.workload import Trial, Workload
from tests.bench.workloads import WORKLOADS


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Times that each is measured.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies the number of calls.")
@click.option("--output", type=Path, help="The folder for the tables, samples and chart. Default: a new one in .bench.")
def main(names: tuple[str, ...], rounds: int, scale: float, output: Path | None) -> None:
    """Measure the named workloads, or all. Exits with 1 if a trial fails or, at a scale of 1, a target is missed."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    signal.signal(signal.SIGALRM, _time_out)
    output = output or SCRATCH / time.strftime("%Y%m%d-%H%M%S")
    click.echo(f"Results go to {output}", err=True)
    results = Results(output, scale)
    for name in dict.fromkeys(names or WORKLOADS):
        workload = WORKLOADS[name](scale)
        results.add(name, workload, *_measure(name, workload, rounds))
    click.echo(results.markdown, nl=False)
    sys.exit(0 if results.passed else 1)


def _measure(name: str, workload: Workload, rounds: int) -> tuple[Samples, int]:
    """Also counts the trials that failed. Systems take turns, so that a drift in the machine's speed hits all."""
    samples, failures = defaultdict(list), 0
    for number in range(1, rounds + 1):
        trials = workload.trials + (workload.once if number == 1 else [])
        for trial in trials if number % 2 else reversed(trials):
            try:
                for row, sample in _in_a_new_project(trial, workload.trial_seconds).items():
                    samples[row].append(sample)
                    click.echo(f"{name}, round {number}: {row}: {sample.seconds:.2f} s", err=True)
            except Exception as failure:
                failures += 1
                click.echo(f"{name}, round {number} FAILED: {type(failure).__name__}: {failure}", err=True)
    return samples, failures


def _in_a_new_project(trial: Trial, seconds: int) -> dict[str, Sample]:
    with new_project() as project:
        signal.alarm(seconds)
        try:
            return trial(project)
        finally:
            signal.alarm(0)


def _time_out(*_: object) -> None:
    raise TimeoutError("it did not finish in its workload's `trial_seconds`")


if __name__ == "__main__":
    main()
