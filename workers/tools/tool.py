"""A tool of the built-in agent, and using some: limits, the permit, the transcript."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from evidence.estimates import most_tokens
from workers.context import Context

if TYPE_CHECKING:
    from pydantic_ai.tools import ToolDefinition


class ToolError(Exception):
    """The tool didn't do what was asked. The model is told why, and goes on."""


@dataclass(slots=True)
class Scope:
    """What the tools of one execution share."""

    context: Context
    long_outputs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]  # of its arguments, which it checks itself
    run: Callable[[dict[str, Any], Scope], Awaitable[str]]
    effect: bool = False

    @cached_property
    def definition(self) -> "ToolDefinition":
        from pydantic_ai.tools import ToolDefinition  # --glob shares the tools' patterns, and needs no model

        # Strict mode has no optional arguments, and working out whether a schema allows it costs CPU in each request.
        return ToolDefinition(
            name=self.name, description=self.description, parameters_json_schema=self.schema, strict=False
        )

    @cached_property
    def most_tokens(self) -> int:
        return most_tokens(f"{self.name}{self.description}{json.dumps(self.schema)}")


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """A subclass's docstring tells the model what the tool does."""


Given = TypeVar("Given", bound=Arguments)


def tool(shape: type[Given], *, effect: bool = False) -> Callable[[Callable[[Given, Scope], Awaitable[str]]], Tool]:
    def declare(function: Callable[[Given, Scope], Awaitable[str]]) -> Tool:
        async def run(arguments: dict[str, Any], scope: Scope) -> str:
            # Models often send null for an argument that they mean to leave out, and numbers as strings.
            given = {name: value for name, value in arguments.items() if value is not None}
            return await function(msgspec.convert(given, shape, strict=False), scope)

        schema = msgspec.json.schema_components([shape])[1][shape.__name__]
        del schema["title"]
        return Tool(function.__name__, " ".join(schema.pop("description").split()), schema, run, effect)

    return declare


async def use_tools(tools: dict[str, Tool], wanted: list[tuple[str, str]], scope: Scope, results: list[str]) -> None:
    """Each is a name, with arguments as JSON. They run in order, and none does unless all may.

    `results` grows as they finish, so that after a failure the caller knows which have run.
    """
    context = scope.context
    context.count_tool_calls(len(wanted))
    if any(name in tools and tools[name].effect for name, _ in wanted):
        await context.begin_effect()
    for name, arguments in wanted:
        context.transcribe("tool call", f"{name} {arguments}")
        # Scrubbed for the model too, which could repeat a key in a form that we wouldn't know.
        results.append(context.redactor.text(await _use(tools, name, arguments, scope)))
        context.transcribe("tool result", results[-1])


async def _use(tools: dict[str, Tool], name: str, arguments: str, scope: Scope) -> str:
    if name not in tools:
        return f"Error: there is no tool named {name}. You have: {', '.join(tools) or 'none'}."
    try:
        return await tools[name].run(msgspec.json.decode(arguments or "{}", type=dict[str, Any]), scope)
    except (ToolError, msgspec.DecodeError) as error:
        return f"Error: {error}"
