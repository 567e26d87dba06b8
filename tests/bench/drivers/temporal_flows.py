"""Temporal's workflows and its activity. As a program, a worker: it takes the server's address and its slots."""

import asyncio
import sys
from dataclasses import dataclass, replace
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.bench.drivers.peer_model import answer

QUEUE = "calls"
# One workflow may hold only 2,000 pending activities, and slows as its history grows.
_BATCH, _BATCHES_AT_ONCE = 100, 10
_RETRY_AT_ONCE = RetryPolicy(initial_interval=timedelta(milliseconds=10))


@dataclass
class Calls:
    prompts: list[str]
    latency: float
    local: bool
    patience: float | None  # seconds of silence after which a worker counts as dead. Default: no heartbeats

    @property
    def timeout(self) -> timedelta:
        """For a workflow's tasks too. At their default of 10 s, a busy worker runs its local activities again."""
        return timedelta(seconds=self.patience or 120)

    async def make(self, prompt: str) -> str:
        options = {"args": [prompt, self.latency], "start_to_close_timeout": timedelta(minutes=10)}
        if self.local:
            return await workflow.execute_local_activity(echo, **options)
        if self.patience:
            options |= {"heartbeat_timeout": self.timeout, "retry_policy": _RETRY_AT_ONCE}
        return await workflow.execute_activity(echo, **options)


@activity.defn
async def echo(prompt: str, latency: float) -> str:
    if not (timeout := activity.info().heartbeat_timeout):
        return await answer(prompt, latency)
    call = asyncio.create_task(answer(prompt, latency))
    while not (await asyncio.wait([call], timeout=0.6 * timeout.total_seconds()))[0]:
        activity.heartbeat()
    return call.result()


@workflow.defn
class Batch:
    @workflow.run
    async def run(self, calls: Calls) -> list[str]:
        return await asyncio.gather(*map(calls.make, calls.prompts))


@workflow.defn(name="fanout")
class FanOut:
    @workflow.run
    async def run(self, calls: Calls) -> list[str]:
        room = asyncio.Semaphore(_BATCHES_AT_ONCE)

        async def batch(start: int) -> list[str]:
            part = replace(calls, prompts=calls.prompts[start : start + _BATCH])
            async with room:
                return await workflow.execute_child_workflow(Batch.run, part, task_timeout=calls.timeout)

        batches = await asyncio.gather(*map(batch, range(0, len(calls.prompts), _BATCH)))
        return [text for answers in batches for text in answers]


@workflow.defn(name="chain")
class Chain:
    @workflow.run
    async def run(self, calls: Calls) -> list[str]:
        return [await calls.make(prompt) for prompt in calls.prompts]


async def work(address: str, slots: int) -> None:
    worker = Worker(
        await Client.connect(address),
        task_queue=QUEUE,
        workflows=[Batch, FanOut, Chain],
        activities=[echo],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=slots,
        max_concurrent_local_activities=slots,
        max_concurrent_activity_task_polls=20,
        max_concurrent_workflow_task_polls=10,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),  # how long a dead worker holds a workflow up
    )
    print("ready", flush=True)
    await worker.run()


if __name__ == "__main__":
    uvloop.run(work(sys.argv[1], int(sys.argv[2])))
