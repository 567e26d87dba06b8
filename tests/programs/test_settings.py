"""What each back end refuses, and which key it gets."""

import pytest

from tests.programs.agent import write_script
from tests.support.sandbox import KEY

MCP = '[mcp.docs]\ncommand = ["true"]'


@pytest.mark.parametrize(
    ("api", "settings", "options", "named"),
    [
        ("codex", {}, {"tools": "write"}, 'tools="write"'),
        ("codex", {"max_output_tokens": 9}, {}, "max_output_tokens"),
        ("claude-code", {}, {"effort": "minimal"}, "effort='minimal'"),
        ("claude-code", {"more": MCP}, {"mcp": ["docs"]}, "MCP"),
        ("pi", {"name": ""}, {}, "name"),
        ("pi", {"base_url": None, "max_output_tokens": 9}, {}, "max_output_tokens"),
        ("command", {}, {"tools": "read"}, "read_only"),
        ("command", {"read_only": True}, {"tools": "all"}, "read_only"),
        ("command", {"base_url": "http://127.0.0.1:1"}, {}, "base_url"),
        ("command", {}, {"effort": "low"}, "effort"),
        ("command", {"name": "say 'half", "command": None}, {}, "quotes"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(agent, settings, options, named):
    agent.set(**settings)
    assert named in agent.refusal(**options)


@pytest.mark.parametrize(
    ("api", "settings", "expected"),
    [
        ("pi", {"name": "google/flash"}, {"GEMINI_API_KEY": "of-GEMINI"}),
        ("pi", {"name": "openai/mini"}, {"OPENAI_API_KEY": "of-OPENAI"}),
        ("pi", {"name": "openai/mini", "api_key_env": "TEST_KEY"}, {"OPENAI_API_KEY": KEY}),
        ("pi", {"name": "mini"}, {}),
        ("pi", {"base_url": "http://127.0.0.1:1"}, {"FANFOLD_SERVER_API_KEY": "none"}),
        ("codex", {}, {"OPENAI_API_KEY": "of-OPENAI"}),
        ("codex", {"api_key_env": "TEST_KEY"}, {"CODEX_API_KEY": KEY}),
        ("codex", {"base_url": "http://127.0.0.1:1"}, {"FANFOLD_SERVER_API_KEY": "none"}),
        ("claude-code", {}, {"ANTHROPIC_API_KEY": "of-ANTHROPIC"}),
        ("claude-code", {"base_url": "http://127.0.0.1:1"}, {"ANTHROPIC_API_KEY": "none"}),
        ("command", {}, {}),
    ],
)
def test_it_gets_its_own_providers_key_and_never_for_another_server(agent, monkeypatch, settings, expected):
    for provider in ("GEMINI", "OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", f"of-{provider}")
    spy = write_script(agent.sandbox.scratch / "spy", "env | grep '^[A-Z_]*_API_KEY=' > keys.txt; true")
    agent.set(**{"command": [str(spy)], "base_url": None, "api_key_env": None, **settings})
    agent.call(tools="all")
    assert (agent.sandbox.root / "keys.txt").exists()
    assert dict(line.split("=") for line in agent.sandbox.read("keys.txt").split()) == expected


@pytest.mark.parametrize("api", ["codex"])
def test_a_persona_too_long_for_an_argument_still_reaches_codex(agent):
    agent.sandbox.write(".agents/agents/long.md", "Be thorough. " * 20_000)
    assert agent.call("ok", persona="long").value == "ok"
    assert agent.asks[0].said[0].count("Be thorough.") == 20_000


@pytest.mark.parametrize("api", ["claude-code"])
def test_claude_codes_own_cost_stands_for_a_model_that_it_knows(agent):
    agent.set(name="claude-haiku-4-5")
    assert agent.call("ok").usage.cost == pytest.approx(0.00015)


@pytest.mark.parametrize("api", ["codex"])
def test_codex_is_not_paid_where_its_sandbox_cannot_start(agent):
    script = (
        f'case "$*" in *" sandbox "*) echo "bwrap: No permissions" >&2; exit 1;; esac; exec {agent.executable} "$@"'
    )
    agent.set(command=[str(write_script(agent.sandbox.scratch / "boxed-in", script))])
    called = agent.call("I could run nothing", tools="all")
    assert (called.cause, called.effect, agent.asks) == ("model-unavailable", False, [])
    assert "bwrap: No permissions" in called.message


@pytest.mark.parametrize("api", ["pi", "codex", "claude-code"])
def test_each_agent_is_told_what_the_built_in_one_may_not_touch(agent):
    """tests/live shows that they obey."""
    told = 'echo "$FANFOLD_PI_GUARD" "$@"; for word; do case $word in *.json) cat "$word";; esac; done'
    agent.set(command=[str(write_script(agent.sandbox.scratch / "spy", f"({told}) > told.txt"))])
    for name in ("web/.env.local", "prod.env", ".env.example"):
        agent.sandbox.write(name, "")
    agent.call(tools="all")
    names = ("web/.env.local", "prod.env", "fanfold.toml", ".fanfold/runs", "flow.py", ".env.example")
    assert [name for name in names if name not in agent.sandbox.read("told.txt")] == [".env.example"]
