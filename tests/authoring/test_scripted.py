"""`orchestrator.testing`."""

import pydantic
import pytest

from orchestrator import CommandResult, Refused, workflow
from orchestrator.testing import REAL, Fail, InTurn, Unscripted, run_scripted


class Score(pydantic.BaseModel):
    points: int


@workflow
async def careful(run):
    return await run.try_agent("one", label="ask"), await run.try_agent("two", label="ask")


def test_no_model_is_reached_whatever_the_workflow_names(fanfold, server):
    @workflow
    async def flow(run):
        named = [
            {},
            {"model": "local"},
            {"model": "undeclared"},
            {"role": "judge", "require_role": True},
            {"mcp": ["db"]},
        ]
        return [await run.agent("hello", label="ask", **options) for options in named]

    assert run_scripted(flow, {"ask": "hi"}, project=fanfold.root, max_cost=1).result == ["hi"] * 5
    assert server.total == 0


def test_each_branch_takes_its_own_turns(tmp_path):
    @workflow
    async def flow(run):
        def ask(text):
            return run.agent(text, label="ask")

        return await run.pipeline(run.items(), ask, ask)

    script = {"ask": InTurn(lambda ask: ask.prompt.upper(), lambda ask: f"{ask.prompt} of {ask.keys[0]}")}
    assert run_scripted(flow, script, project=tmp_path, items=["a", "b"]).result == ["A of a", "B of b"]


@pytest.mark.parametrize(
    ("options", "answer", "expected"),
    [
        ({"output": Score}, Score(points=2), {"points": 2}),
        ({"output": Score}, '{"points": 2}', {"points": 2}),
        ({"output": str}, "plain", "plain"),
        ({"output": Score}, {"points": "many"}, "invalid-answer"),
        ({"choice": ["a", "b"]}, "c", "invalid-answer"),
        ({"tools": "write", "writes": ["out.md"]}, "done", "missing-file"),
        ({}, Fail("timeout"), "timeout"),
    ],
)
def test_answers_meet_the_engines_own_checks(tmp_path, options, answer, expected):
    @workflow
    async def flow(run):
        outcome = await run.try_agent("hello", label="ask", **options)
        return outcome.cause or outcome.value

    assert run_scripted(flow, {"ask": answer}, project=tmp_path).result == expected


@pytest.mark.parametrize(
    ("script", "error", "words"),
    [
        ({"other": "x"}, Unscripted, "no answer for 'ask'"),
        ({"ask": InTurn("x")}, Unscripted, "called once more"),
        ({"ask": REAL}, Unscripted, "is an agent"),
        ({"ask": lambda ask: pytest.fail("in the script")}, pytest.fail.Exception, "in the script"),
    ],
)
def test_a_scripts_fault_reaches_the_test_though_the_workflow_handles_it(tmp_path, script, error, words):
    with pytest.raises(error, match=words):
        run_scripted(careful, script, project=tmp_path)


def test_a_command_runs_only_if_the_script_says_so(tmp_path):
    @workflow
    async def flow(run):
        return (await run.command(["touch", "made"], label="touch")).exit_code

    with pytest.raises(Unscripted):
        run_scripted(flow, {}, project=tmp_path)
    assert run_scripted(flow, {"touch": CommandResult(7, "", "")}, project=tmp_path).result == 7
    assert not (tmp_path / "made").exists()
    assert run_scripted(flow, {"touch": REAL}, project=tmp_path).result == 0
    assert (tmp_path / "made").exists()


def test_a_resume_asks_only_for_what_failed(tmp_path):
    first = run_scripted(careful, {"ask": InTurn("x", Fail())}, project=tmp_path)
    assert first.resume({"ask": "y"}).prompts("ask") == ["two"]


def test_a_project_must_be_named():
    with pytest.raises(Refused, match="tmp_path"):
        run_scripted(careful, {})
