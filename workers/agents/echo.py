"""A model that answers with its prompt, for rehearsal and benchmarks."""

import asyncio
import json
from functools import reduce
from operator import getitem
from typing import Any

from evidence.work import AgentWork
from workers.agents.answers import instructions_for
from workers.context import Context, Failed

_BY_FORMAT = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "PT0S",
    "email": "echo@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class Echo:
    """The model's name is its delay in seconds. A choice is the first that the prompt mentions, else the first."""

    def __init__(self, work: AgentWork, context: Context) -> None:
        self._work = work
        self._context = context
        self._reply: str | None = None

    async def turn(self, text: str) -> str:
        if self._reply is None:
            await self._context.admit(0)
            if delay := float(self._work.model.name):
                await asyncio.sleep(delay)
            self._context.model = "echo"
            self._reply = _reply_to(self._work)
        elif self._work.fallback is None:
            problem = text.removesuffix(instructions_for(self._work)).strip()
            raise Failed("invalid-answer", f"The echo model can't make up an answer of this type. {problem}")
        return self._reply

    def state(self) -> str | None:
        return None


def _reply_to(work: AgentWork) -> str:
    if work.choice:
        mentioned = (choice for choice in work.choice if choice in work.prompt)
        return json.dumps({"response": work.prompt if work.prompt in work.choice else next(mentioned, work.choice[0])})
    if work.schema is None:
        return work.prompt
    value = example_of(work.schema, work.prompt)
    return json.dumps(value if work.schema.get("type") == "object" else {"response": value})


def example_of(schema: dict[str, Any], text: str, root: dict[str, Any] | None = None) -> Any:
    """The least value of the schema's shape, with `text` for its strings. It ignores patterns."""
    root = root or schema
    if "$ref" in schema:
        return example_of(reduce(getitem, schema["$ref"].split("/")[1:], root), text, root)
    if "const" in schema or "enum" in schema:
        return schema["const"] if "const" in schema else schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return None if {"type": "null"} in options else example_of(options[0], text, root)
    kind = schema.get("type", "string")
    match kind if isinstance(kind, str) else kind[-1]:
        case "object":
            fields = schema.get("properties", {})
            return {name: example_of(fields.get(name, {}), text, root) for name in schema.get("required", ())}
        case "array":
            members = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 0)
            return [example_of(member, text, root) for member in members]
        case "integer" | "number":
            return schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
        case "string":
            fitted = text[: schema.get("maxLength")].ljust(schema.get("minLength", 0), ".")
            return _BY_FORMAT.get(schema.get("format", ""), fitted)
    return False if kind == "boolean" else None
