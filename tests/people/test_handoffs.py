"""`await_operator` and `fanfold continue`."""

import json

import pytest

from tests.support.flows import RESUME, RUN
from tests.support.model_server import Reply
from tests.support.terminal import Terminal

PLAN_ASK_ACT = """
plan = await run.agent("plan", label="plan")
await run.command(["sh", "-c", "echo once >> effects"], label="note")
ref = run.publish_artifact("plan.md", plan)
try:
    decision = await run.await_operator("Go ahead?", options=["Yes", "No"], artifacts=[ref])
except Declined:
    return "declined"
finally:
    await run.command(["sh", "-c", "echo after >> effects"], label="after")
return await run.agent(f"act: {decision}, {run.consume_artifact(ref)}", label="act")
"""


@pytest.fixture
def waiting(fanfold, server):
    fanfold.workflow(PLAN_ASK_ACT)
    return fanfold("run", "flow.py", "--operator", code=3)


def test_plan_ask_act_across_a_cluster_that_is_shut_down(fanfold, server):
    fanfold.workflow(PLAN_ASK_ACT)
    fanfold("up", "--workers", "1")
    first = fanfold("run", "flow.py", "--operator", code=3)
    fanfold("down")
    assert (fanfold.read("effects"), "fanfold continue" in first.err) == ("once\n", True)
    assert not list(fanfold.root.glob(".fanfold/workflow-state/*/*/*.beat"))
    result_path = fanfold.run_dir() / "runtime" / "result.json"
    stored = result_path.read_bytes()
    assert json.loads(stored)["status"] == fanfold.status()["status"] == "awaiting_operator"
    shown = fanfold("continue", "last", code=3).out
    assert all(word in shown for word in ("Go ahead?", "1. Yes", "outputs/plan.md"))
    fanfold("up", "--workers", "1")
    done = fanfold("continue", first.run_id, "--answer", "yes")
    assert (done.out, "on the cluster" in done.err) == ("re: act: Yes, re: plan\n", True)
    assert (server.total, server.repeats, fanfold.read("effects")) == (2, 0, "once\nafter\n")
    assert "No question is waiting" in fanfold("continue", first.run_id, "--answer", "No", code=2).err
    assert result_path.read_bytes() == stored
    fanfold("verify")


def test_fifty_questions_answered_in_two_goes_each_reach_their_branch(fanfold, server):
    items = fanfold.items(50)
    fanfold.workflow("""
        async def one(item):
            draft = await run.agent(item, label="draft")
            return [draft, await run.await_operator(f"About {item}?")]
        return await run.pipeline(run.items(), one, concurrency=4)
    """)
    first = fanfold(*RUN, "--operator", code=3)
    assert "--question" in fanfold("continue", "--answer", "which?", code=2).err
    questions = fanfold("continue", "--json", code=3).json["questions"]

    def answer(some):
        return [word for q in some for word in ("--question", q["id"], "--answer", q["prompt"][6:-1].upper())]

    fanfold("continue", first.run_id, *answer(questions[::-2]), code=3)
    assert len(fanfold.result()["questions"]) == 25
    done = fanfold("continue", first.run_id, *answer(questions[::2]))
    assert (done.json, server.total) == ([[f"re: {item}", item.upper()] for item in items], 50)


def test_an_answer_outside_the_options_leaves_the_handoff_open(fanfold, waiting):
    assert "Yes, No" in fanfold("continue", "--answer", "maybe", code=2).err
    fanfold("continue", "--answer", " ", code=2)
    fanfold(*RESUME, code=3)
    assert fanfold("continue", "--decline").out == "declined\n"


def test_answers_at_the_terminal(fanfold, waiting):
    terminal = Terminal(fanfold, "continue")
    terminal.expect(r"Go ahead\?.*Type an option")
    terminal.type("perhaps\n")
    terminal.expect("not an option.*Type an option")
    terminal.type("2\n")
    assert "re: act: No" in terminal.wait(0)


def test_of_two_racing_continuations_one_runs(fanfold, server, waiting):
    racing = [fanfold.start("continue", waiting.run_id, "--answer", answer) for answer in ("Yes", "No")]
    assert sorted(running.wait().code for running in racing) == [0, 2]
    assert server.total == 2


def test_a_continuation_that_fails_keeps_its_answer(fanfold, server, waiting):
    server.script = lambda _: Reply("no", status=400)
    fanfold("continue", "--answer", "No", code=1)
    server.script = lambda _: None
    fanfold("continue", "--answer", "Yes", code=2)
    assert fanfold(*RESUME).out == "re: act: No, re: plan\n"


@pytest.mark.parametrize("edit", [("Go ahead?", "Delete it all?"), ('"plan.md", plan', '"plan.md", plan + "!"')])
def test_a_changed_question_or_artifact_is_asked_again(fanfold, server, waiting, edit):
    fanfold.workflow(PLAN_ASK_ACT.replace(*edit))
    fanfold("continue", "--answer", "Yes", code=3)
    assert server.total == 1
    assert "another question" in fanfold("continue", waiting.run_id, "--answer", "Yes", code=2).err
    fanfold("continue", waiting.run_id, "--question", "operator", "--answer", "Yes", code=2)
    fanfold("continue", "last", "--answer", "Yes")


@pytest.mark.parametrize("copy", ["outputs/plan.md", "runtime/artifacts/*"])
def test_a_tampered_artifact_is_refused_by_name(fanfold, server, waiting, copy):
    next(fanfold.run_dir().glob(copy)).write_text("another plan")
    assert "The artifact plan.md" in fanfold("continue", "--answer", "Yes", code=2).err
    fanfold(*RESUME, code=3)
    assert fanfold("continue", "--answer", "Yes").out == "re: act: Yes, re: plan\n"


def test_a_continuation_replays_the_failures_that_the_workflow_saw(fanfold, server):
    server.script = lambda _: Reply("no", status=400)
    fanfold.workflow('return [(await run.try_agent("hi", label="x")).ok, await run.await_operator("And now?")]')
    fanfold("run", "flow.py", "--operator", code=3)
    assert (fanfold("continue", "--answer", "on").json, server.total) == ([False, "on"], 1)


def test_with_no_terminal_a_handoff_fails_at_its_call_and_a_resume_keeps_the_mode(fanfold, server):
    fanfold.workflow(PLAN_ASK_ACT)
    assert "--operator" in fanfold("run", "flow.py", code=1).err
    assert (fanfold.run_dir() / "outputs" / "plan.md").read_text() == "re: plan"
    Terminal(fanfold, *RESUME).wait(1)
    fanfold(*RESUME, "--operator", code=3)
    fanfold(*RESUME, code=3)
    Terminal(fanfold, "run", "flow.py").wait(3)
    Terminal(fanfold, "run", "flow.py", "--no-operator").wait(1)


def test_a_workflow_cannot_catch_its_parking(fanfold):
    fanfold.workflow('try:\n    await run.await_operator("Well?")\nexcept BaseException:\n    return "went on"')
    assert fanfold("run", "flow.py", "--operator", code=3).out == ""
