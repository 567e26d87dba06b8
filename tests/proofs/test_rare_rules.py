"""Rules of replay that random graphs meet too seldom."""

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
