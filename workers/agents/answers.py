"""What a typed answer must look like, and checking one. No provider is trusted to have done so."""

import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from evidence.schemas import problem_with
from evidence.work import AgentWork

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_DEEPEST = 100  # validating, scrubbing and storing a value all recurse
_DEFINITIONS = ("$defs", "definitions")
_OF_THE_ROOT = (*_DEFINITIONS, "$schema", "$id")
_OWN_PART = re.compile(r"#(?=$|/(?!(\$defs|definitions)/))")


class InvalidAnswer(ValueError):
    """Its message is written for the model, as the correction."""


def schema_of(work: AgentWork) -> dict[str, Any] | None:
    """As it is sent. Providers want an object at the root."""
    schema = {"type": "string", "enum": list(work.choice)} if work.choice else work.schema
    if schema is None or schema.get("type") == "object":
        return schema
    schema = _moved_under_response(schema)
    return {
        "type": "object",
        "properties": {"response": {name: part for name, part in schema.items() if name not in _OF_THE_ROOT}},
        "required": ["response"],
        "additionalProperties": False,
        **{name: schema[name] for name in _DEFINITIONS if name in schema},
    }


def _moved_under_response(part: Any) -> Any:
    """References to the schema's own parts follow it. Its definitions stay at the root."""
    if isinstance(part, list):
        return list(map(_moved_under_response, part))
    if not isinstance(part, dict):
        return part
    moved = {name: _moved_under_response(member) for name, member in part.items()}
    if isinstance(target := part.get("$ref"), str):
        moved["$ref"] = _OWN_PART.sub("#/properties/response", target)
    return moved


def names_every_field(part: Any) -> bool:
    """Structured output allows only the fields that a schema names, so it would hold a mapping to `{}`."""
    if isinstance(part, list):
        return all(map(names_every_field, part))
    if not isinstance(part, dict):
        return True
    kind, named = part.get("type"), part.get("properties")
    if kind == "object" or (isinstance(kind, list) and "object" in kind):
        is_open = part.get("additionalProperties", False) is not False or "patternProperties" in part
        if is_open or not isinstance(named, dict) or not named or not named.keys() >= set(part.get("required", ())):
            return False
    return all(map(names_every_field, part.values()))


def instructions_for(work: AgentWork) -> str:
    """Empty for an answer in prose."""
    if work.choice:
        return f'Reply with only the JSON object {{"response": CHOICE}}, where CHOICE is one of {_listed(work)}.'
    if work.schema is not None:
        schema = json.dumps(schema_of(work), ensure_ascii=False)
        return f"Reply with only a JSON object that fits this JSON Schema: {schema}"
    return ""


def system_prompt(work: AgentWork) -> str:
    files = f"You must leave these files written: {', '.join(work.writes)}." if work.writes else ""
    return "\n\n".join(filter(None, (work.persona, files, instructions_for(work))))


def accept(work: AgentWork, text: str) -> Any:
    if work.choice:
        return _choose(work, text)
    if work.schema is None:
        return text
    value = parse(work, text)
    if problem := problem_with(work.schema, value):
        raise InvalidAnswer(f"The answer doesn't fit the schema: {problem}.")
    return value


def parse(work: AgentWork, text: str) -> Any:
    assert work.schema is not None
    value = _decode(text)
    if work.schema.get("type") != "object" and isinstance(value, dict) and value.keys() == {"response"}:
        return value["response"]
    return value


def _decode(text: str) -> Any:
    """Models often put JSON in a fence, with a word before it."""
    fenced = _FENCE.search(text)
    for candidate in (text, *([fenced[1]] if fenced else [])):
        try:
            value = msgspec.json.decode(candidate)
        except (ValueError, RecursionError):
            continue
        if _is_too_deep(value):
            raise InvalidAnswer(f"The answer is nested more than {_DEEPEST} deep.")
        return value
    raise InvalidAnswer("The answer is not JSON.")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST + 1):
        holders = [part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list)]
        if not holders:
            return False
        level = list(chain.from_iterable(holders))
    return True


def _choose(work: AgentWork, text: str) -> str:
    answer: Any = text.strip()
    if answer not in work.choice:
        with suppress(InvalidAnswer):
            answer = _decode(text)
    if isinstance(answer, dict) and len(answer) == 1:
        [answer] = answer.values()
    named: str = answer if isinstance(answer, str) else json.dumps(answer)
    if named in work.choice:
        return named
    near = [choice for choice in work.choice if _plain(choice) == _plain(named)]
    if len(near) == 1:
        return near[0]
    raise InvalidAnswer(f"The answer is not one of {_listed(work)}.")


def _plain(text: str) -> str:
    return text.strip(" \n.*`'\"").casefold()


def _listed(work: AgentWork) -> str:
    return json.dumps(work.choice, ensure_ascii=False)
