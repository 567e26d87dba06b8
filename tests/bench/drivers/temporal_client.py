"""Temporal: one workflow for the whole job, on workers that are already up."""

import asyncio
import uuid

from temporalio.client import Client

from tests.bench.drivers.protocol import drive, given
from tests.bench.drivers.temporal_flows import QUEUE, Calls


def main() -> None:
    job, options = given()
    with asyncio.Runner() as loop:
        client = loop.run(Client.connect(options["address"]))

        def answer_all(prompts: list[str]) -> list[str]:
            calls = Calls(prompts, job.latency, options["local"], options["patience"])
            place = {"id": uuid.uuid4().hex, "task_queue": QUEUE}
            return loop.run(client.execute_workflow(job.shape, calls, task_timeout=calls.timeout, **place))

        drive(job, answer_all)


if __name__ == "__main__":
    main()
