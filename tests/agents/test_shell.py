"""The shell tool."""

import re

from tests.agents.scripts import shell, steps
from tests.support.model_server import Reply
from tests.support.sandbox import KEY, until
from workers.tools import paging, processes
from workers.tools import shell as shell_module

DAEMON = """python3 -c 'import os, time; os.setsid(); open("up", "w"); time.sleep(300)' &
until [ -e up ]; do sleep 0.01; done"""


def test_it_gives_both_streams_in_order_and_the_exit_code(use, fanfold):
    assert use(shell("pwd; echo b >&2; printf 'c\\377'; exit 3"), shell("cat"), shell("echo ${TEST_KEY-unset}")) == [
        f"{fanfold.root}\nb\nc\ufffd\n[Exit code 3.]",
        "[Exit code 0.]",
        "unset\n[Exit code 0.]",
    ]


def test_long_output_is_paged_without_running_the_command_again(ask, fanfold, server):
    def script(ask):
        if ask.turn == 1:
            return Reply(tools=[shell("echo ran >> count; seq 100000")])
        name = re.search(r'name="(\w+)"', ask.tool_results[0])[1]
        return Reply(tools=[("read_output", {"name": name, "offset": 50_000, "limit": 2})]) if ask.turn == 2 else "done"

    server.script = script
    ask(tools="all")
    abridged, middle = server.asks[-1].tool_results
    assert len(abridged) < paging.PAGE_CHARACTERS
    assert abridged.startswith("1\n2\n")
    assert abridged.endswith("100000\n[Exit code 0.]")
    assert (middle, fanfold.read("count")) == ("50000\n50001\n[There is more. Go on with offset=50002.]", "ran\n")


def test_abridging_never_splits_a_key(use, fanfold):
    fanfold.write("long", "x" * (paging.PAGE_CHARACTERS // 3 - 12) + KEY + "y" * paging.PAGE_CHARACTERS)
    assert "x[redacted]y" in use(shell("cat long"))[0]


def test_a_command_that_never_ends_is_killed_and_the_model_goes_on(use, monkeypatch):
    monkeypatch.setattr(shell_module, "MOST_BYTES", 3 * 2**20)
    slept, flooded = use(shell("sleep 300", timeout=0.1), shell("yes | head -c 4000000; sleep 300"))
    assert slept == "[It was killed at its timeout of 0.1 s.]"
    assert flooded.endswith("y\n[It was killed, since it printed over 3 MB.]")


def test_a_workflows_command_that_floods_is_killed_and_fails(run_flow, monkeypatch):
    async def flow(run):
        await run.command(["sh", "-c", "yes | head -c 2000000; sleep 300"], label="x", idempotent=True)

    monkeypatch.setattr(processes, "MOST_BYTES", 2**20)
    assert run_flow(flow).failure.cause == "cut-off-answer"


def test_a_daemon_ends_with_its_command(use, fanfold):
    assert use(shell(DAEMON)) == ["[Exit code 0.]"]
    until(lambda: not fanfold.processes(), 10)


def test_a_stop_ends_the_tree_and_the_transcript_shows_how_far_it_got(fanfold, server):
    fanfold.workflow('return await run.agent("hi", label="x", tools="all")')
    server.script = steps([shell(f"echo half'way'; {DAEMON}; sleep 300")])
    running = fanfold.start("run", "flow.py")
    until((fanfold.root / "up").exists)
    assert "tool call" in fanfold("calls", "last", "x").out
    fanfold("stop")
    assert "unconfirmed" in running.wait(130).err
    until(lambda: not fanfold.processes(), 10)
    assert b"halfway\\n[It was cut off.]" in fanfold.evidence()


def test_no_more_commands_run_at_once_than_there_are_process_slots(run_flow, server, monkeypatch):
    async def flow(run):
        await run.pipeline(range(4), lambda n: run.agent(str(n), label="x", tools="all"))

    monkeypatch.setenv("FANFOLD_PROCESS_SLOTS", "1")
    server.script = steps([shell("mkdir alone && sleep 0.1 && rmdir alone")])
    run_flow(flow)
    assert [result for ask in server.asks for result in ask.tool_results] == ["[Exit code 0.]"] * 4
