"""Trials of very large runs on workers, and of the commands that follow them."""

import csv
import sys
from dataclasses import replace

from tests.bench import peak_memory
from tests.bench.command_trials import FANOUT, timed
from tests.bench.drivers.protocol import CONCURRENCY, Job, items
from tests.bench.driving import check_answers
from tests.bench.meter import Sample, measure
from tests.bench.project import Project
from tests.bench.systems import fanfold_cluster
from tests.bench.trials import driven
from tests.bench.workload import Trial
from tests.support.sandbox import FANFOLD, Running

RUN, RESUME, EXPORT = "`run`", "`run --resume`", "`export`"
STATUS, STATUS_OF_RESUME = "`status`", "`status` of the resume"


def running_and_resuming(calls: int) -> Trial:
    """The memory in its samples is the command's alone."""

    def trial(project: Project) -> dict[str, Sample]:
        project.items(items(calls))
        options = ["--broker", fanfold_cluster(project).options["broker"], "--concurrency", CONCURRENCY]
        samples = {RUN: _alone(project, calls, "run", FANOUT, "--items", "items.txt", "--model", "echo", *options)}
        check_answers(project.result()["result"], calls)
        samples[STATUS] = _status(project, calls)
        samples[RESUME] = _resume(project, calls, *options)
        return samples | {STATUS_OF_RESUME: _status(project, calls)}

    return trial


def and_afterwards(name: str, job: Job) -> Trial:
    """The run is timed as a small one is, without its start. The commands' memory is theirs alone."""

    def trial(project: Project) -> dict[str, Sample]:
        samples = driven(name, fanfold_cluster, job)(project)
        samples[STATUS] = _status(project, job.calls)
        samples[EXPORT] = _alone(project, job.calls, "export", "last", "-o", "out.csv")
        with (project.root / "out.csv").open(newline="", encoding="utf-8-sig") as file:
            check_answers([row["answer"] for row in csv.DictReader(file)], job.calls)
        return samples | {RESUME: _resume(project, job.calls, "--embedded")}

    return trial


def _resume(project: Project, calls: int, *options: object) -> Sample:
    sample = _alone(project, calls, "run", "--resume", "last", *options)
    result = project.result()
    check_answers(result["result"], calls)
    assert (result["replay"]["replayed_calls"], result["replay"]["fresh_calls"]) == (calls, 0), result["replay"]
    return sample


def _status(project: Project, calls: int) -> Sample:
    sample, done = timed(project, calls, "status", "last")
    assert f"{calls:,} completed" in done.out, done.out
    return Sample(calls, sample.seconds)


def _alone(project: Project, calls: int, *arguments: object) -> Sample:
    peak = project.scratch / "peak"
    command = [sys.executable, "-m", peak_memory.__name__, peak, FANFOLD, *arguments]
    sample = measure(calls, lambda: Running(project, command).process.wait())
    project.started[-1].wait(0)
    return replace(sample, peak_bytes=int(peak.read_text()))
