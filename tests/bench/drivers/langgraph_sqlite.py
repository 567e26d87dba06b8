"""LangGraph with its SQLite checkpointer and durability="sync", through either of its APIs."""

import asyncio
import operator
import uuid
from contextlib import AsyncExitStack
from typing import Annotated, TypedDict

import uvloop
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from tests.bench.drivers.peer_model import answer, answer_blocking
from tests.bench.drivers.protocol import Job, drive, given

_DATABASE = "checkpoints.sqlite"


class State(TypedDict):
    prompts: list[str]
    answers: Annotated[list[str], operator.add]


def on_a_new_thread(**config: int) -> dict:
    return {"config": {"configurable": {"thread_id": uuid.uuid4().hex}, **config}, "durability": "sync"}


def with_send(job: Job) -> None:
    """A fan-out as a graph, on asyncio."""
    slots = asyncio.Semaphore(job.concurrency)  # `max_concurrency` would hold the answers back from the checkpointer

    async def echo(prompt: str) -> dict:
        async with slots:
            return {"answers": [await answer(prompt, job.latency)]}

    graph = StateGraph(State).add_node("echo", echo)
    graph.add_conditional_edges(START, lambda state: [Send("echo", prompt) for prompt in state["prompts"]])
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as loop:
        stack = AsyncExitStack()
        saver = loop.run(stack.enter_async_context(AsyncSqliteSaver.from_conn_string(_DATABASE)))
        app = graph.compile(checkpointer=saver)
        try:
            drive(job, lambda prompts: loop.run(app.ainvoke({"prompts": prompts}, **on_a_new_thread()))["answers"])
        finally:
            loop.run(stack.aclose())


def with_tasks(job: Job) -> None:
    """The functional API, on threads."""
    echo = task(answer_blocking)

    def fanout(prompts: list[str]) -> list[str]:
        return [call.result() for call in [echo(prompt, job.latency) for prompt in prompts]]

    def chain(prompts: list[str]) -> list[str]:
        return [echo(prompt, job.latency).result() for prompt in prompts]

    with SqliteSaver.from_conn_string(_DATABASE) as saver:
        app = entrypoint(checkpointer=saver)({"fanout": fanout, "chain": chain}[job.shape])
        threads = {"max_concurrency": job.concurrency + 1} if job.latency else {}  # the entry point takes one
        drive(job, lambda prompts: app.invoke(prompts, **on_a_new_thread(**threads)))


def main() -> None:
    job, options = given()
    {"send": with_send, "tasks": with_tasks}[options["api"]](job)


if __name__ == "__main__":
    main()
