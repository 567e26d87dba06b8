"""A model that answers with its prompt, for rehearsal and benchmarks."""

import asyncio
from functools import reduce
from operator import getitem
from typing import Any

from evidence.records import Check
from evidence.work import AgentWork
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


async def echo(work: AgentWork, context: Context) -> Any:
    """The model's name is its delay in seconds. A choice is the first that the prompt mentions, else the first."""
    await context.admit(0)
    if delay := float(work.model.name):
        await asyncio.sleep(delay)
    context.model = "echo"
    if work.schema is not None:
        return await _typed(work, example_of(work.schema, work.prompt), context)
    if not work.choice or work.prompt in work.choice:
        return work.prompt
    return next((choice for choice in work.choice if choice in work.prompt), work.choice[0])


async def _typed(work: AgentWork, value: Any, context: Context) -> Any:
    reply = await context.ask(Check(value))
    if reply is None or reply.granted:
        return value
    if work.fallback is None:
        raise Failed("invalid-answer", f"The echo model can't make up an answer of this type: {reply.text}.")
    context.fallback = True
    return work.fallback[0]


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
