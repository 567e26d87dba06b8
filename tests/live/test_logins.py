"""Each agent uses the login that it has stored, although Fanfold shuts out its other configuration."""

import json

import pytest

STORED = "stored-dummy-login"


def store(agent, name, content):
    path = agent.sandbox.home / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("api", ["pi"])
def test_pi(agent):
    own = {"baseUrl": f"{agent.provider.origin}/v1", "api": "openai-completions", "models": [{"id": "m"}]}
    store(agent, ".pi/agent/models.json", {"providers": {"own": own}})
    store(agent, ".pi/agent/auth.json", {"own": {"type": "api_key", "key": STORED}})
    agent.set(name="own/m", base_url=None, api_key_env=None)
    assert (agent.call("ok").value, agent.asks[0].key) == ("ok", STORED)


@pytest.mark.parametrize("api", ["codex"])
def test_codex(agent):
    store(agent, ".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": STORED})
    own = f'model_providers.own={{name="own", base_url="{agent.provider.origin}/v1", requires_openai_auth=true}}'
    command = [str(agent.executable), "-c", own, "-c", 'model_provider="own"']
    agent.set(command=command, base_url=None, api_key_env=None)
    assert (agent.call("ok").value, agent.asks[0].key) == ("ok", STORED)


@pytest.mark.parametrize("api", ["claude-code"])
def test_claude_code_and_not_for_a_base_url(agent, monkeypatch):
    login = {"accessToken": STORED, "expiresAt": 2**43, "scopes": ["user:inference"]}
    store(agent, ".claude/.credentials.json", {"claudeAiOauth": login})
    agent.set(api_key_env=None)
    assert agent.call("ok").value == "ok"
    monkeypatch.setenv("ANTHROPIC_BASE_URL", agent.provider.origin)
    agent.set(base_url=None, api_key_env=None)
    assert (agent.call("ok").value, [ask.key for ask in agent.asks]) == ("ok", ["none", STORED])
