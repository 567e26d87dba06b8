"""Rules of replay that random graphs meet too seldom."""

import json

import pytest

from orchestrator import workflow
from tests.proofs.outside import Behaviour
from tests.proofs.world import simulated_world


@workflow
async def one_call(run, request):
    if request == "look":
        return await run.agent(request, label="step", tools="read")
    return (await run.command(["do", request], label="step")).stdout


def test_a_reverted_effect_runs_again():
    with simulated_world() as world:
        results = [world.run(one_call, input=request).result for request in ("send", "unsend", "send", "send")]
        assert results == ["send #1", "unsend #1", "send #2", "send #2"]


def test_a_program_that_never_started_displaces_nothing():
    with simulated_world() as world:
        world.outside.behave = lambda request: Behaviour("sent", fate="fails" if request == "typo" else "answers")
        results = [world.run(one_call, input=request).result for request in ("send", "typo", "send")]
        assert results == ["sent", None, "sent"]
        assert world.outside.effects == {"send": 1}


def test_a_look_that_replaces_an_effect_is_paid_for_once_and_displaces_nothing():
    with simulated_world() as world:
        results = [world.run(one_call, input=request).result for request in ("send", "look", "look", "send")]
        assert results == ["send #1", "look #1", "look #1", "send #1"]


def test_a_look_is_asked_again_after_an_effect_in_its_place():
    with simulated_world() as world:
        results = [world.run(one_call, input=request).result for request in ("look", "send", "look", "look")]
        assert results == ["look #1", "send #1", "look #2", "look #2"]


def test_only_the_non_zero_exit_that_failed_its_branch_is_retried():
    @workflow
    async def checks(run):
        await run.command(["do", "probe"], label="probe", idempotent=True)
        tests = await run.command(["do", "test"], label="test", idempotent=True)
        return {"ok": tests.exit_code == 0}

    with simulated_world() as world:
        world.outside.behave = lambda request: Behaviour("", fate="exits 1")
        assert world.run(checks).status == "failed"
        world.outside.behave = lambda request: Behaviour("")
        assert world.run(checks).status == "completed"
        assert world.outside.asked == {"probe": 1, "test": 2}


def test_an_effect_that_a_branch_had_twice_is_held_when_that_branch_is_renamed():
    @workflow
    async def twice(run, key):
        async def branch():
            return [(await run.command(["do", "send"], label="step")).stdout for _ in range(2)]

        return await run.parallel([branch], keys=[key])

    with simulated_world() as world:
        first = world.run(twice, input="old").result
        assert world.run(twice, input="new").failure.cause == "effect-would-repeat"
        assert world.run(twice, input="new", keep=["step"]).result == first
        assert world.outside.effects == {"send": 2}


@workflow
async def sends(run):
    return (await run.command(["do", "send"], label="step")).stdout


@workflow
async def twins(run, plan):
    """Every branch but "idle" runs the very same command, one branch at a time."""
    known_by, names = json.loads(plan)

    async def branch(name):
        if name == "idle":
            return None
        if known_by == "nested key":
            return await run.parallel([sends(run)], keys=["inner"])
        if known_by == "child's key":
            return await run.invoke_workflow(sends, key=name)
        return await sends(run)

    if known_by == "content":
        return await run.pipeline([{"name": name} for name in names], lambda row: branch(row["name"]), concurrency=1)
    return await run.parallel(map(branch, names), keys=None if known_by == "index" else names, concurrency=1)


@pytest.mark.parametrize(
    ("known_by", "names"),
    [
        ("key", ["x", "y"]),
        ("key", ["x", "b"]),
        ("content", ["x", "y"]),
        ("nested key", ["a", "y"]),
        ("child's key", ["x", "y"]),
        ("index", ["idle", "a", "b"]),
    ],
)
def test_an_effect_that_several_branches_had_is_held_when_they_are_renamed(known_by, names):
    with simulated_world() as world:
        first = world.run(twins, input=json.dumps([known_by, ["a", "b"]])).result
        renamed = json.dumps([known_by, names])
        assert world.run(twins, input=renamed).failure.cause == "effect-would-repeat"
        kept = world.run(twins, input=renamed, keep=["step"]).result
        assert sorted(filter(None, kept)) == first
        assert world.run(twins, input=renamed).result == kept
        assert world.outside.effects == {"send": 2}


@pytest.mark.parametrize("known_by", ["key", "content", "nested key", "child's key", "index"])
def test_a_new_branch_has_the_effect_that_its_siblings_had(known_by):
    with simulated_world() as world:
        world.run(twins, input=json.dumps([known_by, ["a", "b"]]))
        assert world.run(twins, input=json.dumps([known_by, ["new", "a", "b"]])).status == "completed"
        assert world.outside.effects == {"send": 3}
