"""Agents that change things: `writes=`, failures after an effect, lost workers, and reconciling."""

import threading

import pytest

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.launch import Observer
from orchestrator.launch.controls import reconcile
from tests.agents.scripts import RESUME, read, shell, steps, write
from tests.support.model_server import Reply, text_of
from tests.support.sandbox import KEY, until

EFFECT = [shell("echo once >> log")]
REPORT = {"tools": "write", "writes": ["out/report.md"]}


def test_a_delivered_file_has_its_digest_recorded(ask, fanfold, server):
    server.script = steps([write("out/report.md", "abc")])
    assert ask(**REPORT).result == ask(RESUME, **REPORT).result == "done"
    assert (server.total, "out/report.md" in text_of(server.asks[0].body["messages"][0])) == (2, True)
    assert b'"out/report.md":"ba7816bf8f01cfea' in fanfold.evidence()


@pytest.mark.parametrize("first", [write("elsewhere"), write("out/report.md", "")])
def test_a_missing_or_empty_file_fails_the_call_and_a_resume_asks_for_it(ask, server, first):
    server.script = steps([first], "All done!", [write("out/report.md")])
    assert ask(**REPORT).failure.cause == "missing-file"
    assert ask(RESUME, **REPORT).result == "done"
    assert "out/report.md, which is missing or empty" in text_of(server.asks[2].body["messages"][-1])


def test_a_resume_notices_a_file_that_has_gone(ask, fanfold, server):
    server.script = steps([write("out/report.md")])
    ask(**REPORT)
    (fanfold.root / "out/report.md").unlink()
    assert ("has gone" in ask(RESUME, **REPORT).error, server.total) == (True, 2)
    assert ask({**RESUME, "fresh": ["x"]}, **REPORT).result == "done"
    (fanfold.root / "out/report.md").unlink()
    assert (ask(RESUME, **REPORT, idempotent=True).result, server.total) == ("done", 6)
    (fanfold.root / "out/report.md").unlink()
    assert (ask({**RESUME, "keep": ["x"]}, **REPORT).result, server.total) == ("done", 6)


@pytest.mark.parametrize("status", [429, 500])
def test_after_a_providers_error_a_call_goes_on_with_its_conversation(ask, fanfold, server, status):
    error = Reply("later", status=status, headers={"Retry-After": "0"})
    server.script = lambda ask: error if ask.attempt == 2 else steps(EFFECT)(ask)
    assert (ask(tools="all").result, fanfold.read("log")) == ("done", "once\n")
    assert [ask.turn for ask in server.asks] == [1, 2, 2]


@pytest.mark.parametrize(
    ("failure", "limit", "cause"),
    [
        (Reply("oops", status=500), {"retries": 0}, "provider-error"),
        (Reply("no", status=400), {}, "provider-rejected"),
        (Reply(""), {}, "empty-answer"),
        (Reply("half", finish="length"), {}, "cut-off-answer"),
        ("done", {"max_turns": 1}, "turn-limit"),
    ],
)
def test_a_call_that_fails_after_an_effect_goes_on_at_the_resume(ask, fanfold, server, failure, limit, cause):
    server.script = steps(EFFECT, failure)
    assert ask(tools="all", **limit).failure.cause == cause
    server.script = lambda _: Reply("still no", status=400)
    assert ask(RESUME, tools="all").failure.cause == "provider-rejected"
    server.script = steps(EFFECT)
    assert (ask(RESUME, tools="all").result, fanfold.read("log")) == ("done", "once\n")
    assert server.asks[-1].tool_results == ["[Exit code 0.]"]


def test_tools_that_a_limit_held_back_run_once_at_the_resume(ask, fanfold, server):
    server.script = steps(EFFECT, [shell("echo more >> log")])
    assert ask(tools="all", max_tool_calls=1).failure.cause == "tool-call-limit"
    assert (ask(RESUME, tools="all").result, fanfold.read("log"), server.total) == ("done", "once\nmore\n", 3)


@pytest.mark.parametrize(("launching", "idempotent"), [(RESUME, True), ({**RESUME, "fresh": ["x"]}, False)])
def test_it_starts_over_only_if_it_is_idempotent_or_told_to(ask, fanfold, server, launching, idempotent):
    server.script = steps(EFFECT, Reply(""))
    ask(tools="all", idempotent=idempotent)
    server.script = steps(EFFECT)
    assert (ask(launching, tools="all", idempotent=idempotent).result, fanfold.read("log")) == ("done", "once\n" * 2)


def test_a_killed_worker_leaves_a_writer_unconfirmed_and_a_reader_is_sent_again(fanfold, server, broker):
    fanfold.write("a.txt", "a")
    fanfold.workflow('return await run.pipeline(["read", "write"], lambda p: run.agent(p, label=p, tools="write"))')
    killed = threading.Event()

    def script(ask):
        if ask.turn == 1:
            return Reply(tools=[read("a.txt") if ask.prompt == "read" else write("b.txt")])
        return Reply("done", delay=0 if killed.is_set() else 300)

    server.script = script
    doomed = fanfold.worker(broker)
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: server.total == 4)
    doomed.kill()
    killed.set()
    fanfold.worker(broker)
    assert "fanfold reconcile" in running.wait(1).err
    assert (server.counts["read"], server.counts["write"]) == (4, 2)
    [unconfirmed] = fanfold.status()["unconfirmed"]
    assert unconfirmed["name"] == "write:write"
    assert {"role": "tool result", "text": "Wrote b.txt."} in unconfirmed["transcript"]
    fanfold("reconcile", "last", "write", "--answer", "It is written.")
    assert (fanfold("run", "--resume", "last", "--embedded").json, server.total) == (["done", "It is written."], 6)


@pytest.mark.parametrize(
    ("options", "bad", "good", "value"),
    [
        ({}, " ", f"Sent with {KEY}", "Sent with [redacted]"),
        ({"choice": ["sent", "kept"]}, "perhaps", "Sent", "sent"),
        ({"output": list[int]}, '["one"]', "[1, 2]", [1, 2]),
        ({"writes": ["late"]}, "done", "done", "done"),
    ],
)
def test_a_persons_answer_must_be_of_the_calls_kind(ask, fanfold, server, options, bad, good, value):
    observer = Observer()

    def script(ask):
        if ask.turn == 1:
            return Reply(tools=[write("early")])
        observer.stop.set()
        return Reply(delay=300)

    server.script, project = script, Project(fanfold.root)
    assert "reconcile" in ask({"observer": observer}, tools="write", **options).failure.next
    with pytest.raises(Refused, match="--retry"):
        reconcile(project, project.find_run("last"), "x", bad)
    fanfold.write("late", "by hand")
    reconcile(project, project.find_run("last"), "x", good)
    assert (ask(RESUME, tools="write", **options).result, server.total) == (value, 2)


def test_the_transcript_has_the_prompt_each_step_the_usage_and_the_answer(ask, fanfold, server):
    server.script = steps(Reply("Let me look.", tools=[shell("echo seen | rev")]), "maybe", "bug")
    ask(tools="all", choice=["bug", "question"])
    rest = fanfold("calls", "last", "x").out
    assert "30" in rest and "m-served" in rest
    for step in ("hi", "Let me look.", "echo seen | rev", "nees", "maybe", "is not one of", "bug"):
        _, found, rest = rest.partition(step)
        assert found, step
