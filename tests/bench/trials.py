"""Trials through a driver. A trial sets a system up in an empty project, measures it, and checks its answers."""

import os
import time
from pathlib import Path

from tests.bench.drivers.protocol import Job
from tests.bench.driving import Driver
from tests.bench.meter import Sample, measure
from tests.bench.project import Project
from tests.bench.systems import System, fanfold_cluster
from tests.bench.workload import Trial

ALONE, BESIDE = "Small run alone", "Small run beside the large one"
_HEAD_START_SECONDS = 1.5  # for the large run to fill every slot, and the queue behind them


def driven(name: str, system: System, job: Job) -> Trial:
    def trial(project: Project) -> dict[str, Sample]:
        driver = Driver(project, system(project), job)
        sample = measure(job.calls, driver.work, lasting=True)
        driver.check()
        return {name: sample}

    return trial


def on_slow_files(name: str, system: System, job: Job, seconds: float) -> Trial:
    def trial(project: Project) -> dict[str, Sample]:
        witnesses = project.scratch / "slowed"
        witnesses.mkdir()
        project.env |= {
            "SLOW_FOLDER": str(project.root),
            "SLOW_SECONDS": str(seconds),
            "SLOW_WITNESSES": str(witnesses),
        }
        project.env["PYTHONPATH"] += os.pathsep + str(Path(__file__).with_name("slow_files"))
        samples = driven(name, system, job)(project)
        ours = {str(each.process.pid) for each in project.started if each.process.args[0] != "redis-server"}
        assert ours <= {path.name for path in witnesses.iterdir()}, "a process wasn't slowed"
        return samples

    return trial


def sharing_a_fleet(small: Job, large: Job) -> Trial:
    def trial(project: Project) -> dict[str, Sample]:
        program = fanfold_cluster(project)
        alone, beside, crowd = (Driver(project, program, job) for job in (small, small, large))
        samples = {ALONE: measure(small.calls, alone.work)}
        crowd.begin()
        time.sleep(_HEAD_START_SECONDS)
        assert crowd.working, "the large run ended before the small one began"
        # The large run's CPU and memory can't be told from the small one's.
        samples[BESIDE] = Sample(small.calls, measure(small.calls, beside.work).seconds)
        crowd.finish()
        for driver in (alone, beside, crowd):
            driver.check()
        return samples

    return trial
