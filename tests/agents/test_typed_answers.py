"""`output=`, `fallback` and `try_agent`."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import pytest
from jsonschema import validate
from pydantic import BaseModel, Field, field_validator

from tests.agents.scripts import RESUME, listing, steps
from tests.support.model_server import Reply, text_of


class Bug(BaseModel):
    title: str
    due: date | None = None

    @field_validator("title")
    @classmethod
    def _is_calm(cls, title):
        if title.isupper():
            raise ValueError("don't shout")
        return title.strip()


class Tree(BaseModel):
    children: list["Tree"]


class Aliased(BaseModel):
    first_name: str = Field(alias="firstName")


COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
NESTED = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}}


@pytest.fixture
def answer(run_flow):
    """What the workflow itself gets."""

    def answer(launching=None, **options):
        got = []

        async def flow(run):
            got.append(await run.try_agent("hi", label="x", **options))

        result = run_flow(flow, **launching or {})
        assert result.status == "completed", result.error
        return got[0]

    return answer


@pytest.mark.parametrize(
    ("output", "text", "value"),
    [
        (Bug, '{"title": " a ", "due": "2027-01-02"}', Bug(title="a", due=date(2027, 1, 2))),
        (Bug, 'Here:\n```json\n{"title": "a ``` b"}\n```', Bug(title="a ``` b")),
        (Bug, '<think>Perhaps {"title": "b"}.</think>\n{"title": "a"}', Bug(title="a")),
        (list[Bug], '{"response": [{"title": "a"}]}', [Bug(title="a")]),
        (list[Bug], '[{"title": "a"}]', [Bug(title="a")]),
        (Tree, '{"children": [{"children": []}]}', Tree(children=[Tree(children=[])])),
        (Annotated[int, Field(gt=0), []], '{"response": 3}', 3),
        (Bug | None, '{"response": null}', None),
        (bool, "false", False),
        (COUNT, '{"n": 1}', {"n": 1}),
        ({"type": "array", "items": COUNT}, '{"response": [{"n": 1}]}', [{"n": 1}]),
        ({"properties": {"response": {"type": "integer"}}, "type": "object"}, '{"response": 1}', {"response": 1}),
    ],
)
def test_a_typed_answer_is_built_and_a_resume_builds_it_again(answer, server, output, text, value):
    server.script = lambda _: text
    assert answer(output=output).value == answer(RESUME, output=output).value == value
    [request] = server.asks
    assert request.body["response_format"]["json_schema"]["schema"]["type"] == "object"


def test_the_schema_that_is_sent_means_what_the_given_one_does(answer, server):
    server.script = lambda _: '{"response": [1, [2]]}'
    assert answer(output=NESTED).value == [1, [2]]
    validate({"response": [1, [2]]}, json.loads(text_of(server.asks[0].body["messages"][0]).partition("Schema: ")[2]))


@pytest.mark.parametrize(
    ("output", "bad", "told", "good"),
    [
        (Bug, '{"title": "HELP"}', "don't shout", '{"title": "help"}'),
        (Bug, "A bug, I think.", "not JSON", '{"title": "help"}'),
        (COUNT, '{"n": "one"}', "$.n: 'one' is not of type 'integer'", '{"n": 1}'),
    ],
)
def test_a_bad_answer_gets_one_correction_that_says_what_is_wrong(answer, server, output, bad, told, good):
    server.script = steps(bad, good)
    assert answer(output=output).ok
    assert told in text_of(server.asks[1].body["messages"][-1])
    server.script = steps(bad, bad, good)
    outcome = answer(output=output)
    assert (outcome.ok, outcome.cause, outcome.key, server.total) == (False, "invalid-answer", "x", 4)


def test_a_validator_that_only_the_workflow_has_corrects_a_call_on_a_worker(fanfold, server):
    types = "from pydantic import AfterValidator\nfrom typing import Annotated\n"
    types += "Even = Annotated[int, AfterValidator(lambda n: [n][n % 2])]\n@workflow"
    fanfold.workflow('return await run.agent("hi", label="x", output=Even)', decorator=types)
    server.script = steps("3", "4")
    assert fanfold("run", "flow.py", "--workers", "1").json == 4


def test_with_tools_the_schema_is_asked_for_in_words_so_that_tools_can_be_called(answer, server):
    server.script = steps([listing()], '{"n": 1}')
    assert answer(output=COUNT, tools="read").value == {"n": 1}
    assert "response_format" not in server.asks[0].body
    assert '"required": ["n"]' in text_of(server.asks[0].body["messages"][0])


@pytest.mark.parametrize(
    ("options", "fallback"),
    [
        ({"choice": ["bug", "other"]}, "other"),
        ({"output": Bug}, Bug(title="unknown")),
        ({"output": Bug | None}, None),
        ({"output": Aliased}, Aliased(firstName="nobody")),
    ],
)
def test_a_fallback_covers_a_bad_answer_alone_and_is_recorded(answer, fanfold, server, options, fallback):
    server.script = lambda _: Reply("")
    assert answer(**options, fallback=fallback).cause == "empty-answer"
    server.script = lambda _: Reply("no", status=400)
    assert answer(**options, fallback=fallback).cause == "provider-rejected"
    assert b'"fallback":true' not in fanfold.evidence()
    server.script = lambda _: "Hard to say."
    outcome = answer(**options, fallback=fallback)
    assert (outcome.ok, outcome.value, server.total) == (True, fallback, 4)
    assert b'"fallback":true' in fanfold.evidence()


def test_a_recorded_answer_that_a_stricter_validator_rejects_is_asked_for_again(answer, server):
    def bug(banned):
        class Bug(BaseModel):
            title: str
            _check = field_validator("title")(lambda title: [title][title == banned])

        return Bug

    server.script = lambda ask: json.dumps({"title": f"try {ask.attempt}"})
    assert answer(output=bug("")).value.title == "try 1"
    assert answer(RESUME, output=bug("try 1")).value.title == "try 2"


@pytest.mark.parametrize("output", [Bug, list[Bug], Tree, Literal["a", "b"], tuple[int, str], COUNT, NESTED, date])
def test_echo_rehearses_a_typed_call(answer, output):
    outcome = answer(model="echo", output=output)
    assert outcome.ok, outcome.message


def test_echo_fails_as_a_model_would_if_it_cannot_fit_the_type(answer):
    digits = {"type": "string", "pattern": "^[0-9]+$"}
    assert answer(model="echo", output=digits).cause == "invalid-answer"
    assert answer(model="echo", output=digits, fallback="0").value == "0"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"output": {"type": "whole"}}, "not a valid JSON Schema"),
        ({"output": {"$ref": "elsewhere.json"}}, "outside it"),
        ({"output": {"$ref": "#/$defs/Nothing"}}, "#/$defs/Nothing"),
        ({"output": subprocess.Popen}, "must be a pydantic type"),
        ({"output": [Bug]}, "list[Model]"),
        ({"output": Bug, "choice": ["a", "b"]}, "not both"),
        ({"choice": ["a", "b"], "fallback": "c"}, "fallback must be"),
        ({"output": COUNT, "fallback": {}}, "fallback must be"),
        ({"fallback": "text"}, "fallback must be"),
        ({"writes": ["a"]}, "needs tools to be named"),
        ({"writes": ["a"], "tools": "read"}, "a child that can write"),
        ({"writes": ["../a"], "tools": "write"}, "relative to the project"),
        ({"max_turn": 3}, "Did you mean max_turns?"),
        ({"timeout": 0}, "above 0"),
    ],
)
def test_a_wrong_declaration_costs_nothing(ask, server, options, words):
    result = ask(**options)
    assert (result.failure.cause, server.total) == ("workflow-error", 0)
    assert words in result.error


def test_editors_know_the_types():
    project = Path(__file__).parents[2]
    command = [sys.executable, "-m", "mypy", Path(__file__).with_name("typed_workflow.py")]
    checked = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize("first", ["[" * 400 + "]" * 400, "half a pair: \ud83d"], ids=["deep", "surrogate"])
def test_an_answer_that_could_not_be_stored_gets_its_correction(ask, server, first):
    server.script = lambda ask: first if ask.turn == 1 else "[[]]"
    assert ask(output={"type": "array", "items": {"$ref": "#"}}).result == [[]]
