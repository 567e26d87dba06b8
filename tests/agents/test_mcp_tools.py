"""Tools from a real MCP server."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.agents.scripts import RESUME, steps, write
from tests.support.model_server import Reply
from tests.support.sandbox import KEY, Running, free_port, until

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
STDIO = f"command = {json.dumps(SERVER)}"
NOTES = {"tools": None, "mcp": ["notes"]}


@pytest.fixture
def declare(fanfold, server):
    return lambda *lines: fanfold.use(server, more="\n".join(["[mcp.notes]", *lines]))


def tool(name, **arguments):
    return f"notes__{name}", arguments


def test_calls_share_one_server_which_gets_only_its_own_keys_and_ends_with_the_run(
    run_flow, declare, fanfold, server, monkeypatch
):
    monkeypatch.setenv("NOTES_LOGIN", "login-0f3a77c1")
    declare(STDIO, 'env = ["NOTES_LOGIN"]')

    def script(ask):
        names = [listed["function"]["name"] for listed in ask.body["tools"]]
        look_up = next(name for name in names if name.startswith("notes__look_up"))
        wanted = [(look_up, {"variable": name}) for name in ("NOTES_LOGIN", "TEST_KEY")]
        return steps([tool("note", text=ask.prompt), *wanted, tool("refuse"), tool("note"), tool("ramble")])(ask)

    async def flow(run):
        return await run.pipeline(list("abcd"), lambda prompt: run.agent(prompt, label="x", **NOTES))

    server.script = script
    assert run_flow(flow).result == ["done"] * 4
    _, own_key, other_key, refused, malformed, long = server.asks[-1].tool_results
    assert (own_key, other_key, "read_output" in long) == ("[redacted]", "unset", True)
    assert [text.startswith("Error: ") for text in (refused, malformed)] == [True, True]
    assert (sorted(fanfold.read("notes").split()), len(fanfold.read("starts").split())) == (list("abcd"), 1)
    assert fanfold.evidence().count(b'"kind":"permit"') == 4
    until(lambda: not fanfold.processes(), 10)


def test_a_server_that_died_while_idle_is_started_again_but_a_crash_in_an_effect_is_unconfirmed(
    ask, declare, fanfold, server
):
    def script(ask):
        if ask.turn == 1:
            os.kill(int(fanfold.read("starts")), signal.SIGKILL)
        return Reply(tools=[tool("note", text="a"), tool("crash", times=1)])

    declare(STDIO)
    server.script = script
    result = ask(**NOTES)
    assert (result.failure.cause, fanfold.read("notes"), fanfold.read("crashes")) == ("unconfirmed", "a\n", "\n")
    assert "notes was lost during crash" in result.error
    until(lambda: not fanfold.processes(), 10)


def test_a_read_only_tool_gets_a_second_try_and_a_resume_repeats_no_effect_before_it(ask, declare, fanfold, server):
    declare(STDIO, "read_only = true")
    server.script = steps([write("once"), tool("crash", times=2)], [tool("crash", times=2)])
    assert ask(tools="write", mcp=["notes"]).failure.cause == "tool-unavailable"
    assert fanfold.read("crashes") == "\n\n"
    (fanfold.root / "once").unlink()
    assert ask(RESUME, tools="write", mcp=["notes"]).result == "done"
    assert (fanfold.read("once"), "didn't run" in server.asks[-1].tool_results[1]) == ("", True)
    assert server.asks[-1].tool_results[2] == "survived"


def test_over_http_with_a_token_and_across_a_restart(ask, declare, fanfold, server):
    port = free_port()

    def start():
        running = Running(fanfold, [*SERVER, port])
        until(lambda: "running on" in running.err)
        return running

    def script(ask):
        if ask.turn == 2:
            first.kill()
            start()
        return steps([tool("token")], [tool("note", text="a")])(ask)

    declare(f'url = "http://127.0.0.1:{port}/mcp"', 'api_key_env = "TEST_KEY"', "read_only = true")
    assert ask(**NOTES).failure.cause == "tool-unavailable"
    first, server.script = start(), script
    assert ask(**NOTES).result == "done"
    assert server.asks[-1].tool_results == [f"Bearer {KEY}"[::-1], "noted a"]
    assert b'"kind":"permit"' not in fanfold.evidence()


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (['command = ["no-such-program"]'], "No such file"),
        (['command = ["sh", "-c", "echo bad login $TEST_KEY >&2"]', 'env = ["TEST_KEY"]'], "bad login [redacted]"),
        ([STDIO, 'env = ["NOT_SET"]'], "needs $NOT_SET"),
    ],
)
def test_a_server_that_cannot_start_fails_the_call_before_the_model_is_paid(ask, declare, server, lines, reason):
    declare(*lines)
    result = ask(**NOTES)
    assert (result.failure.cause, server.total) == ("tool-unavailable", 0)
    assert reason in result.error


def test_an_undeclared_server_is_refused(ask, server):
    assert "[mcp.notes]" in ask(**NOTES).error


def test_a_killed_worker_leaves_no_server(declare, fanfold, server):
    declare(STDIO)
    fanfold.workflow('return await run.agent("hi", label="x", mcp=["notes"])')
    server.hold()
    running = fanfold.start("run", "flow.py")
    until(lambda: server.total)
    assert fanfold.find("sleep 300")
    running.kill()
    until(lambda: not fanfold.processes(), 10)
