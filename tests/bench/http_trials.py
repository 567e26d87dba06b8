"""Trials against the scripted server, whose count judges repeats. Its own CPU and memory aren't counted."""

import subprocess
import sys
from dataclasses import replace

from tests.bench import scripted_model
from tests.bench.drivers.protocol import MODEL_CLIENT, MODEL_URL, Job
from tests.bench.driving import Driver
from tests.bench.meter import Sample, measure
from tests.bench.project import Project
from tests.bench.systems import System
from tests.bench.workload import Trial
from tests.support.sandbox import Running, until


class _Server:
    """Made before the system starts, which then finds it."""

    def __init__(self, project: Project, job: Job, peers_client: str) -> None:
        command = [sys.executable, "-m", scripted_model.__name__, job.latency, job.warm_up_calls]
        self.process = Running(project, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True).process
        self.url = self.process.stdout.readline().strip()
        project.use(self)
        project.env |= {MODEL_URL: self.url, MODEL_CLIENT: peers_client}
        project.write(scripted_model.NOTE_PATH, scripted_model.NOTE)

    def requests(self) -> int:
        print(file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


def over_http(name: str, system: System, job: Job, *, turns: int = 1) -> Trial:
    """A peer runs pydantic-ai's `Agent`."""

    def trial(project: Project) -> dict[str, Sample]:
        server = _Server(project, job, "agent")
        driver = Driver(project, system(project), replace(job, model="local"))
        sample = measure(job.calls, driver.work, uncounted=[server.process.pid], lasting=True)
        driver.check(scripted_model.ANSWER_PREFIX)
        requests = server.requests()
        assert requests == turns * (job.warm_up_calls + job.calls), f"the server counted {requests} requests"
        return {name: sample}

    return trial


def losing_a_worker(name: str, system: System, job: Job) -> Trial:
    """One is killed once half the calls have reached the server, and isn't replaced. A peer makes a bare POST."""

    def trial(project: Project) -> dict[str, Sample]:
        server = _Server(project, job, "post")
        program = system(project)
        driver = Driver(project, program, replace(job, model="local"))
        before = server.requests()

        def work() -> None:
            driver.begin()
            until(lambda: server.requests() - before >= job.calls / 2)
            program.workers[0].kill()
            driver.finish()

        sample = measure(job.calls, work, uncounted=[server.process.pid], lasting=True)
        driver.check(scripted_model.ANSWER_PREFIX)
        return {name: replace(sample, repeats=server.requests() - before - job.calls)}

    return trial
