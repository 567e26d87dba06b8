"""LangGraph with its SQLite checkpointer and durability="sync", through its fastest API for each shape."""

import asyncio
import operator
import uuid
from contextlib import AsyncExitStack
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from tests.bench.drivers.protocol import Job, drive, given

_DATABASE = "checkpoints.sqlite"


class State(TypedDict):
    prompts: list[str]
    answers: Annotated[list[str], operator.add]


def on_a_new_thread() -> dict:
    return {"config": {"configurable": {"thread_id": uuid.uuid4().hex}}, "durability": "sync"}


def fanout(job: Job) -> None:
    """A graph with `Send`, on asyncio."""

    async def echo(prompt: str) -> dict:
        return {"answers": [prompt]}

    graph = StateGraph(State).add_node("echo", echo)
    graph.add_conditional_edges(START, lambda state: [Send("echo", prompt) for prompt in state["prompts"]])
    with asyncio.Runner() as loop:
        stack = AsyncExitStack()
        saver = loop.run(stack.enter_async_context(AsyncSqliteSaver.from_conn_string(_DATABASE)))
        app = graph.compile(checkpointer=saver)
        try:
            drive(job, lambda prompts: loop.run(app.ainvoke({"prompts": prompts}, **on_a_new_thread()))["answers"])
        finally:
            loop.run(stack.aclose())


def chain(job: Job) -> None:
    """The functional API, on threads."""

    @task
    def echo(prompt: str) -> str:
        return prompt

    with SqliteSaver.from_conn_string(_DATABASE) as saver:

        @entrypoint(checkpointer=saver)
        def in_a_row(prompts: list[str]) -> list[str]:
            return [echo(prompt).result() for prompt in prompts]

        drive(job, lambda prompts: in_a_row.invoke(prompts, **on_a_new_thread()))


def main() -> None:
    job, _ = given()
    {"fanout": fanout, "chain": chain}[job.shape](job)


if __name__ == "__main__":
    main()
