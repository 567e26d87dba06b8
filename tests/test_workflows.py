"""What a workflow sees, through `launch`."""

import asyncio
from pathlib import Path

import pydantic
import pytest

from orchestrator import CallFailed, GroupFailed, Refused, launch, workflow
from tests.support.model_server import Reply


@pytest.fixture
def go(fanfold):
    return lambda function, **options: launch(workflow(function), project=fanfold.root, **options)


def test_nested_groups_keep_declared_order_at_any_concurrency(go, server):
    server.script = lambda ask: Reply(ask.prompt.upper(), delay=0.03 if ask.prompt.startswith("a") else 0)

    async def flow(run):
        async def both(item):
            return await run.parallel([run.agent(f"{item}1", label="x"), lambda: run.agent(f"{item}2", label="y")])

        return await run.pipeline(["a", "b", "a"], both, "+".join)

    assert go(flow, concurrency=1).result == ["A1+A2", "B1+B2", "A1+A2"]
    assert server.most_in_flight == 1
    assert go(flow).result == ["A1+A2", "B1+B2", "A1+A2"]
    assert server.total == 12


def test_a_group_waits_for_every_branch_then_raises_once(go, server):
    server.script = lambda ask: Reply("no", status=400) if ask.prompt == "1" else None

    async def flow(run):
        try:
            await run.parallel([run.agent(str(n), label="x") for n in range(5)], concurrency=2, keys=list("abcde"))
        except GroupFailed as failed:
            return failed.outcomes

    outcomes = go(flow).result
    assert [(o["key"], o["ok"], o["cause"]) for o in outcomes[:3]] == [
        ("a", True, None),
        ("b", False, "provider-rejected"),
        ("c", True, None),
    ]
    assert outcomes[4]["value"] == "re: 4"
    assert server.total == 5
    assert server.most_in_flight <= 2


def test_a_failed_item_skips_its_later_stages_and_is_counted(go, server):
    server.script = lambda ask: Reply("") if ask.prompt == "b" else None

    async def flow(run):
        stages = (lambda text: run.agent(text, label="one"), lambda text: run.agent(text, label="two"))
        return await run.pipeline(["a", "b", "c"], *stages, on_failure="collect")

    result = go(flow)
    assert [o["value"] for o in result.result] == ["re: re: a", None, "re: re: c"]
    assert (result.status, result.failed_calls, server.total) == ("completed", 1, 5)


def test_later_stages_begin_long_before_the_first_has_ended(go, server):
    async def flow(run):
        stages = (lambda n: run.agent(str(n), label="one"), lambda text: run.agent(text, label="two"))
        return len(await run.pipeline(range(260), *stages))

    assert go(flow, concurrency=8).result == 260
    prompts = [ask.prompt for ask in server.asks]
    assert prompts.index("re: 0") < prompts.index("250")


def test_branches_that_wait_for_each_other_all_start(go):
    async def flow(run):
        last_began = asyncio.Event()

        async def branch(n):
            if n == 499:
                last_began.set()
            await last_began.wait()
            return await run.agent(str(n), label="x")

        return await run.pipeline(range(500), branch)

    assert go(flow, model="echo", concurrency=2).result == [str(n) for n in range(500)]


@pytest.mark.parametrize(
    ("value", "fails_a_branch", "fails_a_workflow"),
    [
        ({"ok": False}, True, True),
        ({"partial": True}, True, True),
        ({"status": "blocked"}, False, True),
        ({"status": ["failed"]}, False, False),
        ({"inner": {"ok": False}}, False, False),
        (None, False, False),
    ],
)
def test_failing_by_returning(go, value, fails_a_branch, fails_a_workflow):
    async def whole(run):
        return value

    async def branch(run):
        [outcome] = await run.pipeline([1], lambda _: value, on_failure="collect")
        return outcome.ok

    result = go(whole)
    assert (result.status == "failed", result.result) == (fails_a_workflow, value)
    assert go(branch).result is not fails_a_branch


def asks(run, count):
    return [lambda: run.agent("hi", label="x")] * count


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda run: asyncio.gather(run.agent("a", label="x"), run.agent("b", label="y")), "run.parallel"),
        (lambda run: run.pipeline("abc", str), "is a string"),
        (lambda run: run.pipeline({"a", "b"}, str), "sorted"),
        (lambda run: run.parallel(asks(run, 2), keys=["a", "a"]), "twice"),
        (lambda run: run.parallel(asks(run, 2), keys=["a"]), "1 keys for 2"),
        (lambda run: run.parallel(asks(run, 2), concurrency=0), "at least 1"),
        (lambda run: run.parallel(asks(run, 2), on_failure="skip"), "collect"),
        (lambda run: run.parallel(["an answer"]), "coroutine"),
        (lambda run: run.agent("  ", label="x"), "blank"),
        (lambda run: run.agent("hi", label="x", choice=["one"]), "two or more"),
        (lambda run: run.agent("hi", label="x", choice="yes,no"), "is a string"),
        (lambda run: run.agent("hi", label="x", model="lo" + str(1)), "unknown"),
        (lambda run: run.command("ls -l", label="x"), "is a list"),
    ],
)
def test_misuse_is_named_and_costs_nothing(go, server, misuse, advice):
    async def flow(run):
        return await misuse(run)

    result = go(flow)
    assert result.status == "failed"
    assert advice in result.error
    assert server.total == 0


def test_a_call_left_in_flight_is_no_success(go, server):
    server.hold()

    async def flow(run):
        flow.task = asyncio.create_task(run.agent("hi", label="x"))
        await asyncio.sleep(0.1)
        return "done"

    result = go(flow)
    assert (result.status, "in flight" in result.error) == ("failed", True)


def test_a_call_can_be_given_up_with_wait_for(go, server):
    server.hold(lambda ask: ask.prompt == "slow")

    async def flow(run):
        try:
            await asyncio.wait_for(run.agent("slow", label="x"), 0.2)
        except TimeoutError:
            return await run.agent("quick", label="x")

    assert go(flow).result == "re: quick"


def test_results_are_stored_as_json_or_fail(go):
    class Row(pydantic.BaseModel):
        n: int

    async def typed(run):
        return {"row": Row(n=1), "path": Path("a/b"), "pair": (1, 2)}

    async def untyped(run):
        return object()

    assert go(typed).result == {"row": {"n": 1}, "path": "a/b", "pair": [1, 2]}
    assert "can't be stored as JSON" in go(untyped).error


def test_call_failed_has_its_cause(go, server):
    server.script = lambda ask: Reply("half", finish="length")

    async def flow(run):
        try:
            await run.agent("hi", label="x")
        except CallFailed as failed:
            return failed.cause

    assert go(flow).result == "cut-off-answer"


def test_a_phase_is_local_to_its_branch(go, fanfold):
    async def flow(run):
        async def branch(name):
            if name == "a":
                run.phase("inner")
            await run.agent(name, label=name)

        run.phase("outer")
        await run.pipeline(["a", "b"], branch)
        await run.agent("c", label="c")

    go(flow, model="echo")
    assert {row["label"]: row["phase"] for row in fanfold("calls", "--json").json} == {
        "a": "inner",
        "b": "outer",
        "c": "outer",
    }


def test_launch_works_inside_a_running_loop(fanfold):
    async def cell():
        return launch("decomposition", items=["only"], model="echo", project=fanfold.root)

    assert "only" in asyncio.run(cell()).result


def test_launch_refuses_an_unknown_option(fanfold):
    with pytest.raises(Refused, match="concurency"):
        launch("live-smoke", project=fanfold.root, concurency=3)


def test_decomposition_combines_in_rounds(fanfold, server):
    server.script = lambda ask: f"summary {server.total}"
    result = launch("decomposition", items=[f"part {n}" for n in range(450)], input="Count", project=fanfold.root)
    assert result.result == f"summary {450 + 23 + 2 + 1}"
    assert max(ask.prompt.count("<answer>") for ask in server.asks) == 20
    assert launch("decomposition", project=fanfold.root).status == "failed"
