"""Runs that are large in one way each."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from random import Random

from tests.bench.breadth.stopwatch import Stopwatch
from tests.support.flows import FAN_OUT, RESUME, RUN
from tests.support.model_server import Ask, ModelServer, Reply

ECHO = ("--model", "echo")


def _prose(seed: object, characters: int) -> str:
    """No two are alike, so nothing is saved by storing differences."""
    return Random(str(seed)).randbytes(characters // 3 + 1).hex(" ")[: characters - 1] + "."


@contextmanager
def _model(watch: Stopwatch, script: Callable[[Ask], Reply | str], requests: int) -> Iterator[None]:
    with closing(ModelServer()) as server:
        watch.sandbox.use(server)
        server.script = script
        yield
        assert server.total == requests, f"the server counted {server.total} requests"


def long_prompts(watch: Stopwatch) -> None:
    """200 calls over HTTP, each with a prompt of `size` characters."""
    watch.sandbox.workflow(FAN_OUT)
    prompts = watch.sandbox.items([_prose(number, watch.size) for number in range(200)])
    with _model(watch, lambda ask: ask.prompt[-20:], requests=200):
        for name, arguments in (("`run`", RUN), ("`run --resume`", RESUME)):
            assert watch.command(name, *arguments).json == [prompt[-20:] for prompt in prompts]
    assert prompts[-1] in watch.command("`export`", "export").out
    watch.command("`verify`", "verify")


def long_answers(watch: Stopwatch) -> None:
    """3 calls over HTTP, each with an answer of `size` characters."""
    watch.sandbox.workflow(FAN_OUT)
    answers = {item: _prose(item, watch.size) for item in watch.sandbox.items(3)}
    last = answers["item-2"]
    with _model(watch, lambda ask: answers[ask.prompt], requests=3):
        assert watch.command("`run`", *RUN).json == list(answers.values())
        assert watch.command("`run --resume`", *RESUME).json == list(answers.values())
    assert last in watch.command("`result`", "result").out
    assert last in watch.command("`calls RUN CALL`", "calls", "last", "work:item-2").out
    assert last in watch.command("`export`", "export").out
    watch.command("`verify`", "verify")
    with watch.dashboard() as get:
        call = get("calls", "/api/runs/last/calls").json["rows"][0]["call"]
        assert get("a call", f"/api/runs/last/calls/{call}").json["answer"] in answers.values()
        assert get("the result", "/api/runs/last/result").json["characters"] > 3 * watch.size
    with watch.mcp() as ask:
        assert ask("result", run="last")["characters"] > 3 * watch.size


def nesting(watch: Stopwatch) -> None:
    """Groups inside groups, `size` deep, with 10 calls at each depth."""
    watch.sandbox.workflow(f"""
        async def level(depth):
            calls = [run.agent("1", label="leaf") for _ in range(10)]
            return sum(map(int, await run.parallel([*calls, level(depth - 1)] if depth > 1 else calls)))
        return await level({watch.size})
    """)
    assert watch.command("`run`", "run", "flow.py", *ECHO).json == 10 * watch.size
    watch.command("`run --resume`", *RESUME)
    watch.command("`status`", "status")
    with watch.dashboard() as get:
        get("a run", "/api/runs/last")


def stages(watch: Stopwatch) -> None:
    """10 items through a pipeline of `size` stages."""
    stage = 'lambda text: run.agent(text, label="stage")'
    watch.sandbox.workflow(f"return await run.pipeline(run.items(), *[{stage}] * {watch.size})")
    items = watch.sandbox.items(10)
    assert watch.command("`run`", *RUN, *ECHO).json == items
    assert watch.command("`run --resume`", *RESUME).json == items


def typed_answers(watch: Stopwatch) -> None:
    """20 calls over HTTP, each answered with a list of `size` objects that a pydantic model checks."""
    watch.sandbox.workflow("""
        import pydantic
        Line = pydantic.create_model("Line", number=int, text=str)
        Invoice = pydantic.create_model("Invoice", lines=list[Line])
        read = lambda item: run.agent(item, label="read", output=Invoice)
        return await run.pipeline(run.items(), read, lambda invoice: invoice.lines[-1].number)
    """)
    watch.sandbox.items(20)
    invoice = json.dumps({"lines": [{"number": n + 1, "text": f"Line {n}"} for n in range(watch.size)]})
    with _model(watch, lambda ask: invoice, requests=20):
        assert watch.command("`run`", *RUN).json == [watch.size] * 20
        assert watch.command("`run --resume`", *RESUME).json == [watch.size] * 20


def tool_loops(watch: Stopwatch) -> None:
    """5 calls over HTTP, each of `size` turns that read a file."""
    watch.sandbox.workflow('return await run.pipeline(run.items(), lambda i: run.agent(i, label="w", tools="read"))')
    watch.sandbox.items(5)
    watch.sandbox.write("note.txt", _prose("note", 500))

    def script(ask: Ask) -> Reply | str:
        return Reply(tools=[("read_file", {"path": "note.txt"})]) if ask.turn < watch.size else ask.tool_results[-1]

    with _model(watch, script, requests=5 * watch.size):
        assert all(_prose("note", 500) in answer for answer in watch.command("`run`", *RUN).json)
    watch.command("`calls RUN CALL`", "calls", "last", "w:item-0")
