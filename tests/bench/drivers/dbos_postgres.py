"""DBOS on PostgreSQL: each call a workflow on a queue, or a step of one workflow."""

import asyncio

import uvloop
from dbos import DBOS

from tests.bench.drivers.peer_model import answer, answer_blocking
from tests.bench.drivers.protocol import drive, given

_QUEUE = "calls"
_POLL_SECONDS = {"fanout": 0.1, "chain": 0.01}  # default: 1
job, options = given()
slots = asyncio.Semaphore(job.concurrency)


@DBOS.workflow()
def queued_call(prompt: str) -> str:
    return answer_blocking(prompt, job.latency)


@DBOS.step()
def blocking_step(prompt: str) -> str:
    return answer_blocking(prompt, job.latency)


@DBOS.step()
async def step(prompt: str) -> str:
    async with slots:
        return await answer(prompt, job.latency)


def enqueue_and_wait(prompts: list[str]) -> list[str]:
    handles = [DBOS.enqueue_workflow(_QUEUE, queued_call, prompt) for prompt in prompts]
    DBOS.wake_queue(_QUEUE)
    return [handle.get_result(polling_interval_sec=_POLL_SECONDS[job.shape]) for handle in handles]


@DBOS.workflow()
def through_the_queue(prompts: list[str]) -> list[str]:
    if job.shape == "chain":
        return [enqueue_and_wait([prompt])[0] for prompt in prompts]
    return enqueue_and_wait(prompts)


@DBOS.workflow()
def steps_in_a_row(prompts: list[str]) -> list[str]:
    return [blocking_step(prompt) for prompt in prompts]


@DBOS.workflow()
async def steps_at_once(prompts: list[str]) -> list[str]:
    return await asyncio.gather(*map(step, prompts))


def main() -> None:
    DBOS(config={"name": "peer", "system_database_url": options["url"], "log_level": "WARNING", "enable_otlp": False})
    DBOS.launch()
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as loop:
        if options["queue"]:
            DBOS.register_queue(_QUEUE, worker_concurrency=job.concurrency, polling_interval_sec=0.1)
            drive(job, through_the_queue)
        elif job.shape == "chain":
            drive(job, steps_in_a_row)
        else:
            drive(job, lambda prompts: loop.run(steps_at_once(prompts)))
        DBOS.destroy()


if __name__ == "__main__":
    main()
