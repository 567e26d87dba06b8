"""A panel and its judge."""

import pytest

from tests.agents.scripts import RESUME
from tests.support.model_server import Reply


@pytest.fixture
def down(fanfold, server):
    """The models that fail."""
    down = set()
    fanfold.use(server, more="".join(f'[models.{n}]\nname = "{n}"\nbase_url = "{server.url}"\n' for n in "abcj"))
    server.script = lambda ask: Reply("" if ask.body["model"] in down else f"{ask.body['model']} says yes")
    return down


@pytest.fixture
def fuse(run_flow, down):
    def fuse(launching=None, **options):
        async def flow(run):
            return await run.fusion("Ship it?", **{"members": ["a", "b", "c"], "judge": "j", **options})

        return run_flow(flow, **launching or {})

    return fuse


def asked(server, since=0):
    return "".join(sorted(ask.body["model"] for ask in server.asks[since:]))


def test_members_answer_apart_and_the_judge_sees_them_in_order(fuse, server):
    members = ["c", {"model": "a", "lens": "security"}, {"model": "a", "label": "again"}]
    assert fuse(members=members, context="The diff.").result == "j says yes"
    *seats, judge = (ask.prompt for ask in server.asks)
    assert all("The diff." in prompt and "says" not in prompt for prompt in seats)
    assert sum("security" in prompt for prompt in seats) == 1
    assert judge.index('"c">\nc says') < judge.index('"a">\na says') < judge.index('"again">\na says')


def test_only_the_judge_gives_the_typed_answer(fuse, server):
    assert fuse(choice=["ship", "wait"], fallback="wait").result == "wait"
    assert {ask.body["model"] for ask in server.asks if "response_format" in ask.body} == {"j"}


def test_without_a_quorum_no_judge_sits_and_a_resume_asks_only_the_missing(fuse, down, server):
    down.update("bc")
    assert ("2 of 3" in fuse(quorum=2).error, asked(server)) == (True, "abc")
    down.remove("b")
    assert (fuse(RESUME).status, asked(server, 3)) == ("failed", "bc")
    assert (fuse(RESUME, quorum=2).result, asked(server, 5)) == ("j says yes", "cj")
    assert "missing, since they failed: c (empty-answer)" in server.asks[-1].prompt


def test_a_failed_judge_wastes_no_member(fuse, down, server):
    down.add("j")
    fuse()
    down.clear()
    assert (fuse(RESUME).result, asked(server, 4)) == ("j says yes", "j")


def test_a_panel_that_the_cap_cannot_seat_whole_does_not_begin(fuse, server):
    assert ("--max-agents" in fuse({"max_agents": 3}).failure.next, server.total) == (True, 0)


@pytest.mark.parametrize(("cap", "enough"), [("max_tokens", 9000), ("max_cost", 9)])
def test_a_panel_whose_judge_a_hard_cap_cannot_cover_does_not_begin(fuse, fanfold, server, cap, enough):
    priced = fanfold.read("fanfold.toml").replace("base_url", "price = { input = 1000, output = 1000 }\nbase_url")
    fanfold.write("fanfold.toml", f"{priced}max_output_tokens = 8000\n")
    assert (fuse({cap: enough * 2 // 3}).failure.cause, server.total) == ("budget", 0)
    assert fuse({cap: enough}).result == "j says yes"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"members": ["a"]}, "two or more"),
        ({"members": ["a", "a"]}, "give each a label"),
        ({"members": ["a", {"lens": "x"}]}, "one of model and role"),
        ({"members": ["a", {"model": "b", "lense": "x"}]}, "Did you mean lens?"),
        ({"members": ["a", "unheard-of"]}, "is unknown"),
        ({"judge": "unheard-of"}, "is unknown"),
        ({"judge": {"model": "j", "label": " "}}, "blank"),
        ({"judge": {"role": "judge"}, "model": "a"}, "its own model"),
        ({"quorum": 4}, "quorum of 4"),
        ({"quorum": 0}, "at least 1"),
    ],
)
def test_a_wrong_panel_costs_nothing(fuse, server, options, words):
    assert words in fuse(**options).error
    assert server.total == 0
