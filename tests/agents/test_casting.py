"""Roles, personas and effort."""

import pytest

from tests.agents.scripts import RESUME
from tests.support.model_server import text_of


@pytest.fixture
def cast(fanfold, server, monkeypatch):
    monkeypatch.setenv("HOME", str(fanfold.home))

    def cast(roles='reviewer = "big"'):
        models = "".join(f'[models.{n}]\nname = "{n}"\nbase_url = "{server.url}"\n' for n in ("big", "small"))
        fanfold.use(server, more=f"{models}[roles]\n{roles}")

    cast()
    fanfold.write(".agents/agents/plain.md", "Be plain.\n---\nVery.")
    fanfold.write(".agents/agents/thrifty.md", "\ufeff---\r\nmodel: small\r\ntools: all\r\n---\r\nBe thrifty.\r\n")
    fanfold.write(".agents/agents/critic.md", "---\nmodel: reviewer\n---\nBe harsh.")
    fanfold.write(".agents/agents/eager.md", "---\nmodel: reviewer:high\n---\nBe eager.")
    fanfold.write(".agents/agents/blank.md", "---\nmodel: small\n---\n")
    fanfold.write(".agents/agents/broken.md", "---\nmodel: [\n---\nText.")
    fanfold.write("../home/.agents/agents/plain.md", "The project's own comes first.")
    fanfold.write("../home/.agents/agents/homely.md", "Be homely.")
    return cast


@pytest.mark.parametrize(
    ("options", "model", "system", "effort"),
    [
        ({}, "m", None, None),
        ({"role": "reviewer", "require_role": True}, "big", None, None),
        ({"role": "reviewer", "model": "small"}, "small", None, None),
        ({"persona": "plain"}, "m", "Be plain.\n---\nVery.", None),
        ({"persona": "homely"}, "m", "Be homely.", None),
        ({"persona": "thrifty"}, "small", "Be thrifty.", None),
        ({"persona": "critic"}, "big", "Be harsh.", None),
        ({"persona": "eager"}, "big", "Be eager.", "high"),
        ({"persona": "thrifty", "role": "reviewer"}, "big", "Be thrifty.", None),
        ({"effort": "off"}, "m", None, "none"),
        ({"model": "big:high"}, "big", None, "high"),
        ({"model": "big:high", "effort": "low"}, "big", None, "low"),
    ],
)
def test_who_is_asked(ask, cast, server, options, model, system, effort):
    assert ask(**options).error is None
    body = server.asks[0].body
    prompts = [text_of(message) for message in body["messages"] if message["role"] != "user"]
    assert (body["model"], prompts, body.get("reasoning_effort")) == (model, [system] if system else [], effort)
    assert "tools" not in body


def test_the_role_agent_is_the_default_unless_a_model_is_named(ask, cast, server):
    cast('agent = "small"')
    ask()
    ask({"model": "big"})
    assert [ask.body["model"] for ask in server.asks] == ["small", "big"]


def test_the_default_stands_in_for_a_role_with_no_model_and_evidence_says_so(ask, cast, fanfold, server):
    assert (ask(role="judge").result, server.asks[0].body["model"]) == ("re: hi", "m")
    assert b'"unassigned_role":"judge"' in fanfold.evidence()
    assert b"the default model stands in" in fanfold.evidence()


def test_an_edited_persona_is_a_new_request(ask, cast, fanfold, server):
    ask(persona="plain")
    ask(RESUME, persona="plain")
    fanfold.write(".agents/agents/plain.md", "Be plainer.")
    ask(RESUME, persona="plain")
    assert server.total == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"role": "judge", "require_role": True}, "is required"),
        ({"require_role": True}, "needs a role"),
        ({"role": "reviewer", "model": "big", "require_role": True}, "and no model"),
        ({"persona": "nobody"}, "no persona 'nobody'"),
        ({"persona": "../agents/plain"}, "no persona"),
        ({"persona": "blank"}, "has no text"),
        ({"persona": "broken"}, "not valid YAML"),
        ({"effort": "huge"}, "effort must be one of"),
        ({"model": "bog"}, "Did you mean big?"),
    ],
)
def test_a_wrong_name_costs_nothing(ask, cast, server, options, words):
    assert words in ask(**options).error
    assert server.total == 0
