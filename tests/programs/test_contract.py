"""What every program must do as a back end. `make test-live` runs this file again, with the real agents."""

import shlex
import shutil
import signal

import pytest

from evidence.records import Usage
from evidence.work import CODING_AGENTS, PROGRAMS
from tests.programs.agent import PROMPT, write_script
from tests.programs.provider import Reply
from tests.support.sandbox import KEY, until

every_back_end = pytest.mark.parametrize("api", PROGRAMS)
coding_agents = pytest.mark.parametrize("api", CODING_AGENTS)

APPEND = Reply(tools=[("shell", "echo once >> effects.txt")])
READ = Reply(tools=[("read", "notes.txt")])
HANG = Reply(hangs=True)
RATE_LIMIT = Reply("Slow down", status=429)
SLEEP = Reply(tools=[("shell", "touch begun; sleep 987")])


def forget_sessions(agent):
    for name in (".sessions", ".pi/agent/sessions", ".codex", ".claude"):
        shutil.rmtree(agent.sandbox.home / name, ignore_errors=True)


@every_back_end
def test_the_prompt_and_persona_reach_the_model_and_its_answer_comes_back(agent):
    agent.sandbox.write(".agents/agents/pirate.md", 'Say "arr" \\ often.')
    prompt = '/help --model "é\u2028語" $HOME\nsecond line'
    called = agent.call("Grüße\u2028語\nand a line", prompt=prompt, persona="pirate")
    assert (called.value, called.model) == ("Grüße\u2028語\nand a line", "m")
    [ask] = agent.asks
    assert ask.heard(prompt)
    assert 'Say "arr" \\ often.' in (ask.said[0] if agent.api == "command" else ask.system)
    assert ask.key == KEY


@every_back_end
def test_an_answer_of_ten_megabytes_arrives_whole(agent):
    answer = "0123456789 é\n" * 800_000 + "end"
    whole = agent.call(answer).value == answer  # pytest would take minutes to show a difference
    assert whole


@every_back_end
def test_it_gets_no_other_key_and_no_prompt_among_its_arguments(agent, monkeypatch):
    others = {"GROQ_API_KEY": "gsk-other-1", "OPENAI_API_KEY": "sk-other-2", "CLAUDE_CODE_OAUTH_TOKEN": "other-3-3"}
    if agent.api != "command":  # these have a base_url
        others |= {"ANTHROPIC_CUSTOM_HEADERS": "X-Gateway: other-5", "OPENAI_ORG_ID": "other-6"}
    for name, value in {**others, "FANFOLD_BROKER": "redis://:other-4-4@127.0.0.1:1"}.items():
        monkeypatch.setenv(name, value)
    seen = agent.sandbox.scratch / "seen"
    spy = f'(env; echo "$@") > {shlex.quote(str(seen))}; exec {shlex.quote(str(agent.executable))} "$@"'
    agent.executable = write_script(agent.sandbox.scratch / "spy", spy)
    agent.set()
    assert agent.call("ok").value == "ok"
    assert KEY in seen.read_text()
    assert [text for text in (*others.values(), "other-4-4", PROMPT) if text in seen.read_text()] == []
    quiet = {"pi": "PI_OFFLINE=1", "codex": "analytics.enabled=false", "claude-code": "DISABLE_TELEMETRY=1"}
    assert quiet.get(agent.api, "") in seen.read_text()


@every_back_end
def test_it_takes_a_permit_and_delivers_its_files(agent):
    called = agent.call(Reply(tools=[("write", "out.txt", "made")]), "done", tools="all", writes=["out.txt"])
    assert (called.value, called.effect, list(called.files)) == ("done", True, ["out.txt"])
    assert agent.sandbox.read("out.txt") == "made"
    assert "permit" in called.told("worker")


@every_back_end
def test_a_key_that_it_prints_is_in_no_evidence(agent):
    agent.sandbox.write("notes.txt", KEY)
    assert agent.call(READ, f"It is {KEY}", tools="all").value == "It is [redacted]"
    assert KEY.encode() not in agent.sandbox.evidence()


@every_back_end
def test_a_bad_typed_answer_is_corrected_in_the_same_conversation(agent):
    called = agent.call("maybe", '{"response": "bug"}', choice=["bug", "question"], idempotent=True)
    assert called.value == "bug"
    first, second = agent.asks
    assert "CHOICE is one of" in first.system + first.said[-1]
    assert second.heard(PROMPT)
    assert second.heard("The answer is not one of")
    assert called.usage == (Usage(cost=None) if agent.api == "command" else Usage(200, 20, None))


@every_back_end
def test_an_empty_answer_fails(agent):
    assert agent.call("", idempotent=True).cause == "empty-answer"


@every_back_end
def test_a_rate_limit_is_no_answer_whatever_the_exit_code(agent):
    called = agent.call(RATE_LIMIT, retries=0, idempotent=True)
    assert (called.cause, len(agent.asks)) == ("provider-error", 1)
    assert "429" in called.message


@every_back_end
def test_a_missing_program_fails_with_the_remedy_and_changes_nothing(agent):
    agent.set(command=["no-such-agent"])
    called = agent.call("unasked", tools="all")
    assert (called.cause, called.effect) == ("model-unavailable", False)
    assert "no-such-agent" in called.message
    assert "Install it" in called.message


@every_back_end
def test_a_stop_ends_its_tools_and_leaves_the_call_unconfirmed(agent):
    agent.provider.script(SLEEP, HANG)
    running = agent.sandbox.start("run", agent.write_call(tools="all"), "--embedded")
    until(lambda: agent.sandbox.find("sleep 987") and (agent.sandbox.root / "begun").exists())
    running.signal(signal.SIGINT)
    running.wait(130)
    until(lambda: not agent.sandbox.processes())
    assert agent.resume("unasked").cause == "unconfirmed"


@every_back_end
def test_what_it_left_in_the_background_ends_with_the_call(agent):
    called = agent.call(Reply(tools=[("shell", "sleep 987 > /dev/null 2>&1 & echo $! > pid")]), "ok", tools="all")
    assert (called.value, bool(agent.sandbox.read("pid"))) == ("ok", True)
    until(lambda: not agent.sandbox.find("sleep 987"))


@coding_agents
def test_each_turn_and_tool_is_transcribed_counted_and_priced(agent):
    agent.set("price = { input = 1000, output = 10000 }")
    agent.sandbox.write("notes.txt", "buy milk")
    called = agent.call(Reply("Let me look.", tools=READ.tools), "Milk.", tools="read", effort="low", max_turns=2)
    assert (called.value, called.effect, called.usage) == ("Milk.", False, Usage(200, 20, pytest.approx(0.4)))
    steps = [step.role for step in called.steps if step.role != "worker"]
    assert steps == ["assistant", "tool call", "tool result"]
    assert "notes.txt" in called.told("tool call")
    assert "buy milk" in called.told("tool result")
    assert agent.asks[0].effort == "low"


@coding_agents
def test_a_level_offers_only_its_tools(agent):
    kinds = {"read": "read", "write": "write", "bash": "shell", "exec_command": "shell"}
    expected = {"none": set(), "read": {"read"}, "write": {"read", "write"}, "all": {"read", "write", "shell"}}
    if agent.api == "codex":
        expected = {"none": set(), "read": {"shell"}, "all": {"shell"}}
    for level, offered in expected.items():
        agent.call("ok", tools=level)
        assert {kinds[name.lower()] for name in agent.asks[-1].tools if name.lower() in kinds} == offered


@coding_agents
@pytest.mark.parametrize("tools", ["none", "all"])
def test_a_cut_off_answer_fails(agent, tools):
    assert agent.call(Reply("The first ha", cut_off=True), "lf.", tools=tools).cause == "cut-off-answer"


@coding_agents
def test_a_rejected_request_is_not_tried_again(agent):
    called = agent.call(Reply("No such right", status=403), "unasked")
    assert (called.cause, len(agent.asks)) == ("provider-rejected", 1)
    assert "No such right" in called.message


@coding_agents
@pytest.mark.parametrize("status", [429, 503])
def test_after_an_error_it_goes_on_in_its_session_and_repeats_no_effect(agent, status):
    agent.set("price = { input = 1000, output = 10000 }")
    called = agent.call(APPEND, Reply("Later", status=status), "done", tools="all")
    assert (called.value, called.usage) == ("done", Usage(200, 20, pytest.approx(0.4)))
    assert agent.sandbox.read("effects.txt") == "once\n"
    assert (agent.asks[-1].heard(PROMPT), len(agent.asks[-1].results)) == (True, 1)
    assert str(status) in called.told("error")


@coding_agents
def test_a_resume_goes_on_in_the_session_and_counts_only_what_is_new(agent):
    first = agent.call(APPEND, "done", tools="all", writes=["out.txt"])
    assert (first.cause, first.usage.input_tokens) == ("missing-file", 200)
    second = agent.resume(Reply(tools=[("write", "out.txt", "made")]), Reply("done", tokens=(7, 1)))
    assert (second.value, second.usage.input_tokens) == ("done", 107)
    assert (agent.asks[-1].heard(PROMPT), len(agent.asks[-1].results)) == (True, 2)


@coding_agents
def test_a_lost_session_never_starts_over_after_an_effect(agent):
    assert agent.call(APPEND, RATE_LIMIT, tools="all", retries=0).cause == "provider-error"
    forget_sessions(agent)
    called = agent.resume(APPEND, "done")
    assert (called.cause, agent.sandbox.read("effects.txt")) == ("model-unavailable", "once\n")
    assert "--fresh" in called.message


@coding_agents
@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_turns": 2}, "turn-limit"), ({"max_tool_calls": 2}, "tool-call-limit")]
)
def test_it_is_killed_at_a_limit(agent, limit, cause):
    agent.sandbox.write("notes.txt", "buy milk")
    called = agent.call(READ, READ, READ, HANG, tools="read", **limit)
    assert (called.cause, called.effect) == (cause, False)


@coding_agents
def test_a_writer_that_is_killed_at_a_limit_is_unconfirmed(agent):
    called = agent.call(SLEEP, HANG, tools="all", max_tool_calls=0)
    assert called.cause == "unconfirmed"
    assert "max_tool_calls" in called.message
    until(lambda: not agent.sandbox.find("sleep 987"))


@coding_agents
def test_a_request_that_is_stopped_on_a_worker_has_an_unknown_cost(agent):
    agent.set("price = { input = 1000, output = 10000 }")
    agent.provider.script(HANG)
    running = agent.sandbox.start("run", agent.write_call(), "--workers", "1")
    until(lambda: agent.asks)
    agent.sandbox("stop", "last")
    running.wait(130)
    assert agent.sandbox.result()["usage"]["cost"] is None
    until(lambda: not agent.sandbox.processes())
