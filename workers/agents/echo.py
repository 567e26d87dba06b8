"""A model that answers with its prompt, for rehearsal and benchmarks."""

import asyncio
from typing import Any

from evidence.records import AgentWork
from workers.context import Context


async def echo(work: AgentWork, context: Context) -> Any:
    """The model's name is its delay in seconds. A choice is the first that the prompt mentions, else the first."""
    await context.admit(0)
    if delay := float(work.model.name):
        await asyncio.sleep(delay)
    context.model = "echo"
    if work.schema is not None:
        return example_of(work.schema, work.prompt)
    if not work.choice or work.prompt in work.choice:
        return work.prompt
    return next((choice for choice in work.choice if choice in work.prompt), work.choice[0])


def example_of(schema: dict[str, Any], text: str, root: dict[str, Any] | None = None) -> Any:
    """The least value of the schema's shape, with `text` for its strings. It ignores patterns and formats."""
    root = root or schema
    if "$ref" in schema:
        return example_of(root["$defs"][schema["$ref"].rpartition("/")[2]], text, root)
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
            return [example_of(schema.get("items", {}), text, root) for _ in range(schema.get("minItems", 0))]
        case "integer" | "number":
            return schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
        case "string":
            return text[: schema.get("maxLength")]
    return False if kind == "boolean" else None
