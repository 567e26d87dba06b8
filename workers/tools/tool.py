"""A tool of the built-in agent, and using some: limits, the permit, the transcript."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from workers.context import Context


class ToolError(Exception):
    """The tool didn't do what was asked. The model is told why, and goes on."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]  # of its arguments, which it checks itself
    run: Callable[[dict[str, Any], Context], Awaitable[str]]
    effect: bool = False


async def use_tools(tools: dict[str, Tool], wanted: list[tuple[str, str]], context: Context) -> list[str]:
    """Each is a name, with arguments as JSON. They run in order, and none does unless all may."""
    context.count_tool_calls(len(wanted))
    if any(name in tools and tools[name].effect for name, _ in wanted):
        await context.begin_effect()
    results = []
    for name, arguments in wanted:
        context.transcribe("tool call", f"{name} {arguments}")
        # Scrubbed for the model too, which could repeat a key in a form that we wouldn't know.
        results.append(context.redactor.text(await _use(tools, name, arguments, context)))
        context.transcribe("tool result", results[-1])
    return results


async def _use(tools: dict[str, Tool], name: str, arguments: str, context: Context) -> str:
    if name not in tools:
        return f"Error: there is no tool named {name}. You have: {', '.join(tools) or 'none'}."
    try:
        return await tools[name].run(msgspec.json.decode(arguments or "{}", type=dict[str, Any]), context)
    except (ToolError, msgspec.DecodeError) as error:
        return f"Error: {error}"
