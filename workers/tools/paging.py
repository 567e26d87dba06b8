"""No tool gives the model more than a page at once."""

import io
import secrets
from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta

from workers.tools.threads import Steps, in_slices
from workers.tools.tool import Arguments, Scope, ToolError, tool

PAGE_CHARACTERS = 30_000
_KEPT_OUTPUTS = 8

Position = Annotated[int, Meta(ge=1)]


class Paged(Arguments, kw_only=True):
    offset: Annotated[Position, Meta(description="The first line to show")] = 1
    limit: Annotated[Position, Meta(description="The most lines to show")] = 2000
    column: Position = 1


def page(lines: Iterable[str | None], wanted: Paged, scope: Scope, *, if_none: str) -> Steps[str]:
    """Lines come with their ends, and None is a place to pause. It takes only as many as it needs."""
    shown: list[str] = []
    room, number = PAGE_CHARACTERS, 0
    for line in lines:
        number += line is not None
        if line is None or number < wanted.offset:
            yield
            continue
        start = 0 if shown else wanted.column - 1
        # Before it is cut, since a part of a key wouldn't be recognised.
        line = scope.context.redactor.text(line)[start:]
        if shown and (len(line) > room or len(shown) == wanted.limit):
            return f"{''.join(shown)}[There is more. Go on with offset={number}.]"
        if len(line) > room:
            return f"{line[:room]}\n[This line is longer. Go on with offset={number}, column={start + room + 1}.]"
        shown.append(line)
        room -= len(line)
    if number and not shown:
        raise ToolError(f"There are only {number} line(s).")
    return "".join(shown) or if_none


def abridge(text: str, scope: Scope) -> str:
    """For output that can't be had again without repeating an effect. The whole is kept for `read_output`."""
    if len(text) <= PAGE_CHARACTERS:
        return text
    text = scope.context.redactor.text(text)
    name = secrets.token_hex(3)
    scope.long_outputs[name] = text
    if len(scope.long_outputs) > _KEPT_OUTPUTS:
        del scope.long_outputs[next(iter(scope.long_outputs))]
    head, tail = text[: PAGE_CHARACTERS // 3], text[-PAGE_CHARACTERS // 2 :]
    offset = head.count("\n") + 1
    return f'{head}\n[The middle is left out. See it with read_output: name="{name}", offset={offset}.]\n{tail}'


class ReadOutput(Paged):
    """Read more of a tool's long output."""

    name: str


@tool(ReadOutput)
async def read_output(given: ReadOutput, scope: Scope) -> str:
    if given.name not in scope.long_outputs:
        raise ToolError(f"No output named {given.name} is kept.")
    return await in_slices(page(_lines(scope.long_outputs[given.name]), given, scope, if_none=""))


def _lines(text: str) -> Iterator[str]:
    yield from io.StringIO(text)
