"""Prefect on a pool of threads. Results are stored under their run and inputs, which is what a retry reuses."""

from prefect import flow, task
from prefect.cache_policies import INPUTS, RUN_ID
from prefect.task_runners import ThreadPoolTaskRunner

from tests.bench.drivers.peer_model import answer_blocking
from tests.bench.drivers.protocol import drive, given

_THREADS_FOR_QUICK_CALLS = 8


def main() -> None:
    job, _ = given()
    echo = task(answer_blocking, persist_result=True, cache_policy=INPUTS + RUN_ID)

    def answer_all(prompts: list[str]) -> list[str]:
        # The prompts are no parameter of the flow, since the server refuses more than 512 KB of those.
        @flow(task_runner=ThreadPoolTaskRunner(job.concurrency if job.latency else _THREADS_FOR_QUICK_CALLS))
        def calls() -> list[str]:
            if job.shape == "chain":
                return [echo(prompt, job.latency) for prompt in prompts]
            return echo.map(prompts, job.latency).result()

        return calls()

    drive(job, answer_all)


if __name__ == "__main__":
    main()
