"""Agents that crash or print the unexpected, and the errors that the real ones were seen to report."""

import json
import shlex

import pytest

from evidence.records import Trouble
from tests.programs.agent import PROMPT, write_script
from tests.programs.provider import Reply
from workers.agents.programs.errors import meaning_of

with_pi = pytest.mark.parametrize("api", ["pi"])

OPENING = [{"type": "session", "id": "s1"}, {"type": "agent_start"}, {"type": "turn_start"}]
SETTLED = {"type": "agent_settled"}


def message(text, stop="stop", tokens=5, **more):
    usage = {"input": tokens, "output": tokens, "cacheRead": tokens, "cacheWrite": 0, "totalTokens": 3 * tokens}
    content = [{"type": "text", "text": text}] if text else []
    fields = {"role": "assistant", "model": "m", "content": content, "stopReason": stop, **more}
    return {"type": "message_end", "message": {**fields, "usage": {**usage, "cost": {"total": tokens / 10}}}}


def replay(agent, *lines, then=""):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    script = f"echo once >> starts.txt; printf %s {shlex.quote(text)}; {then}"
    agent.set(command=[str(write_script(agent.sandbox.scratch / "replay", script))])


@with_pi
def test_other_lines_and_a_last_line_with_no_end_do_no_harm(agent):
    replay(agent, "A warning", "[1]", *OPENING, {"type": "novel"}, message("half a pair: \ud83d"), SETTLED)
    assert agent.call().value == "half a pair: ?"


@with_pi
def test_an_event_that_arrives_in_pieces_is_read_once_it_is_whole(agent):
    event = json.dumps(message("whole"))
    rest = shlex.quote(f"{event[30:]}\n{json.dumps(SETTLED)}")
    replay(agent, *OPENING, event[:30], then=f"sleep 0.1; echo {rest}")
    assert agent.call().value == "whole"


@with_pi
def test_its_own_retry_is_no_failure_and_no_turn(agent):
    failure = [message("", "error", 0, errorMessage="429: slow"), {"type": "auto_retry_start", "errorMessage": "429"}]
    replay(agent, *OPENING, *failure, *OPENING[1:], message("fine"), SETTLED)
    called = agent.call(max_turns=1)
    assert (called.value, called.usage.input_tokens, called.usage.cost) == ("fine", 10, 0.5)


@with_pi
def test_a_negative_cost_is_an_unknown_one(agent):
    routed = message("fine")
    routed["message"]["usage"]["cost"]["total"] = -15
    replay(agent, *OPENING, routed, SETTLED)
    called = agent.call()
    assert (called.value, called.usage.cost) == ("fine", None)


@with_pi
@pytest.mark.parametrize(("tools", "cause", "starts"), [("read", "provider-error", 2), ("all", "unconfirmed", 1)])
def test_text_before_a_crash_is_no_answer(agent, tools, cause, starts):
    replay(agent, *OPENING, message("I will begin by"), then="kill -9 $$")
    called = agent.call(tools=tools, retries=1)
    assert (called.cause, agent.sandbox.read("starts.txt").count("once")) == (cause, starts)
    assert "killed by signal 9" in called.message


@with_pi
def test_an_event_of_another_shape_fails_the_call(agent):
    replay(agent, *OPENING, {"type": "message_end", "message": {"role": "assistant"}}, message("fine"), SETTLED)
    called = agent.call()
    assert (called.cause, "version" in called.message) == ("provider-error", True)


@with_pi
def test_one_that_is_not_logged_in_has_changed_nothing(agent):
    replay(agent, OPENING[0], then="echo 'No API key found for openai.' >&2; exit 1")
    called = agent.call(tools="all")
    assert (called.cause, called.effect) == ("model-unavailable", False)
    assert "No API key found" in called.message


@with_pi
def test_a_writer_whose_events_are_all_unknown_may_have_changed_something(agent):
    replay(agent, {"type": "renamed_start"}, {"type": "renamed_end"})
    assert agent.call(tools="all").cause == "unconfirmed"


@with_pi
def test_one_that_dies_at_its_start_is_told_the_task_again(agent):
    replay(agent, *OPENING, then="cat > told.txt")
    agent.call(retries=1)
    assert (agent.sandbox.read("starts.txt").count("once"), PROMPT in agent.sandbox.read("told.txt")) == (2, True)


@with_pi
def test_a_reader_whose_session_is_lost_starts_over(agent):
    forgets = f'case "$*" in *--session*) rm -r ~/.sessions;; esac; exec {shlex.quote(str(agent.executable))} "$@"'
    agent.set(command=[str(write_script(agent.sandbox.scratch / "forgetful", forgets))])
    assert agent.call(Reply(status=500), "fine").value == "fine"
    assert agent.asks[-1].said == [PROMPT]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("exceeded retry limit, last status: 429 Too Many Requests", "rate-limit"),
        ("Quota exceeded. Check your plan and billing details.", "quota"),
        ('429: {"code":"insufficient_quota"}', "quota"),
        ("Credit balance is too low", "quota"),
        ("unexpected status 503 Service Unavailable: msg, url: http://127.0.0.1:429/v1/responses", "unavailable"),
        ("API Error: 529 m. This is a server-side issue, usually temporary", "unavailable"),
        ("Connection error.: other side closed (UND_ERR_SOCKET)", "unavailable"),
        ("We\u2019re currently experiencing high demand, which may cause temporary errors.", "error"),
        ("stream disconnected before completion: error sending request", "unreachable"),
        ("API Error: Connection refused (ECONNREFUSED)", "unreachable"),
        ("unexpected status 401 Unauthorized: rate limit of keys", "provider-rejected"),
        ('{"error": {"type": "invalid_request_error"}}', "provider-rejected"),
        ("Not logged in · Please run /login", "model-unavailable"),
    ],
)
def test_an_errors_text_gives_its_meaning(text, meaning):
    found = meaning_of(text)
    assert (found.kind if isinstance(found, Trouble) else found.cause) == meaning
