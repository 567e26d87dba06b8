"""The limits of one call."""

from pathlib import Path
from typing import get_args

import pytest

from evidence.records import Cause
from tests.agents.scripts import listing, steps, write
from tests.support.model_server import Reply


@pytest.mark.parametrize("per_run", [False, True])
@pytest.mark.parametrize(
    ("limit", "reply", "cause", "requests"),
    [
        ({"max_turns": 3}, Reply(tools=[listing()]), "turn-limit", 3),
        ({"max_tool_calls": 5}, Reply(tools=[listing(), listing()]), "tool-call-limit", 3),
        ({"max_tool_calls": 0}, Reply(tools=[listing()]), "tool-call-limit", 1),
        ({"retries": 0}, Reply("oops", status=500), "provider-error", 1),
        ({"retries": 1}, Reply("oops", status=500), "provider-error", 2),
    ],
)
def test_a_limit_stops_a_call_before_the_excess(ask, server, per_run, limit, reply, cause, requests):
    server.script = lambda _: reply
    result = ask(limit, tools="read") if per_run else ask(tools="read", **limit)
    assert (result.failure.cause, server.total) == (cause, requests)


def test_a_calls_own_limit_beats_the_runs(ask, server):
    server.script = steps([listing()], [listing()])
    assert ask({"max_turns": 1}, tools="read", max_turns=3).result == "done"


def test_a_correction_is_a_turn(ask, server):
    assert (ask(choice=["a", "b"], max_turns=1).failure.cause, server.total) == ("turn-limit", 1)


def test_a_batch_of_tools_over_the_limit_changes_nothing(ask, fanfold, server):
    server.script = steps([write("a"), write("b")])
    assert (ask(tools="write", max_tool_calls=1).failure.cause, fanfold.read("a")) == ("tool-call-limit", "")


def test_a_timeout_ends_a_call_and_is_not_retried(ask, server):
    server.hold()
    assert ask(timeout=0.2).failure.cause == "timeout"
    assert server.total <= 1


def test_a_child_that_makes_no_progress_fails(ask, server, monkeypatch):
    monkeypatch.setenv("FANFOLD_STALL_SECONDS", "0.1")
    server.hold()
    assert ask().failure.cause == "stalled"


def test_the_docs_list_every_cause():
    page = (Path(__file__).parents[2] / "docs" / "agents.md").read_text()
    assert [cause for cause in get_args(Cause) if f"| `{cause}` |" not in page] == []
