"""Trials through a driver. A trial sets a system up in an empty project, measures it, and checks its answers."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace

from tests.bench import scripted_model
from tests.bench.drivers.protocol import Job
from tests.bench.driving import Driver
from tests.bench.meter import Sample, measure
from tests.bench.systems import System, fanfold_cluster
from tests.support.sandbox import Running, Sandbox

Trial = Callable[[Sandbox], dict[str, Sample]]  # by the name of a row in the report

ALONE, BESIDE = "Small run alone", "Small run beside the large one"
_HEAD_START_SECONDS = 1.5  # for the large run to fill every slot, and the queue behind them


def driven(name: str, system: System, job: Job) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        driver = Driver(sandbox, system(sandbox), job)
        sample = measure(job.calls, driver.work)
        driver.check()
        return {name: sample}

    return trial


def over_http(name: str, job: Job, *, turns: int) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        command = [sys.executable, "-m", scripted_model.__name__]
        server = Running(sandbox, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True).process
        sandbox.use(SimpleNamespace(url=server.stdout.readline().strip()))
        sandbox.write(scripted_model.NOTE_PATH, scripted_model.NOTE)
        driver = Driver(sandbox, fanfold_cluster(sandbox), replace(job, model="local"))
        sample = measure(job.calls, driver.work, uncounted=[server.pid])
        driver.check(scripted_model.ANSWER_PREFIX)
        requests = int(server.communicate()[0])
        assert requests == turns * (job.warm_up_calls + job.calls), f"the server counted {requests} requests"
        return {name: sample}

    return trial


def sharing_a_fleet(small: Job, large: Job) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        program = fanfold_cluster(sandbox)
        alone, beside, crowd = (Driver(sandbox, program, job) for job in (small, small, large))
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
