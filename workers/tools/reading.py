"""The tools of tools="read"."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from workers.tools.guard import Guard, open_regular
from workers.tools.paging import Paged, page
from workers.tools.patterns import Pattern, expression
from workers.tools.threads import in_slices
from workers.tools.tool import Scope, ToolError, tool
from workers.tools.tree import files_under

_LINE_BYTES = 8 * 2**20  # a longer line counts as several
_BLOCK_BYTES = 2**18
_MATCH_CHARACTERS = 300


class ReadFile(Paged):
    """Read a text file. Paths are relative to the working folder."""

    path: str


class ListFiles(Paged):
    """List the files in a folder and below it, except those that git ignores. glob is like *.py or src/**/*.ts."""

    path: str = "."
    glob: str = ""


class SearchFiles(Paged):
    """Find the lines that match a regular expression, in a file or in the files that list_files would show."""

    pattern: str
    path: str = "."
    glob: str = ""
    ignore_case: bool = False


@tool(ReadFile)
async def read_file(given: ReadFile, scope: Scope) -> str:
    def lines() -> Iterator[str]:
        with open_regular(Guard(scope.context).to_read(given.path)) as file:
            if not _is_text(file):
                raise ToolError(f"{given.path} is binary, or text in an encoding such as UTF-16.")
            while line := file.readline(_LINE_BYTES):
                yield line.decode(errors="replace")

    return await in_slices(page(lines(), given, scope, if_none="[The file is empty.]"))


@tool(ListFiles)
async def list_files(given: ListFiles, scope: Scope) -> str:
    def lines() -> Iterator[str | None]:
        for found in files_under(Guard(scope.context), given.path, given.glob):
            yield f"{found[0]}\n" if found else None

    return await in_slices(page(lines(), given, scope, if_none="[No files.]"))


@tool(SearchFiles)
async def search_files(given: SearchFiles, scope: Scope) -> str:
    def lines() -> Iterator[str | None]:
        pattern = expression(given.pattern, ignore_case=given.ignore_case)
        for found in files_under(Guard(scope.context), given.path, given.glob):
            yield None
            if found:
                yield from _matches(pattern, *found, scope)

    return await in_slices(page(lines(), given, scope, if_none="[No matches.]"))


def _matches(pattern: Pattern, name: str, path: Path, scope: Scope) -> Iterator[str | None]:
    with suppress(OSError), open_regular(path) as file:
        number, is_text = 1, _is_text(file)
        while is_text and (block := file.read(_BLOCK_BYTES) + file.readline(_LINE_BYTES)):
            # Scrubbed first, or what matches and what doesn't would spell a key out.
            text = scope.context.redactor.text(block.decode(errors="replace")).replace("\r\n", "\n")
            text, rest = text.removesuffix("\n"), 0
            while rest <= len(text) and (at := pattern.find(text, rest)) is not None:
                number += text.count("\n", rest, at)
                start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at)
                end = len(text) if end < 0 else end
                yield f"{name}:{number}:{_around(text, start, at, end)}\n"
                number, rest = number + 1, end + 1
            number += text.count("\n", rest) + (rest <= len(text))
            yield None


def _around(text: str, start: int, at: int, end: int) -> str:
    first = max(start, min(at - _MATCH_CHARACTERS // 3, end - _MATCH_CHARACTERS))
    last = min(end, first + _MATCH_CHARACTERS)
    return f"{'…' * (first > start)}{text[first:last]}{'…' * (last < end)}"


def _is_text(file: BinaryIO) -> bool:
    head = file.read(8192)
    file.seek(0)
    return b"\0" not in head
