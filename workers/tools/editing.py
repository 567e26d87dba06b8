"""The tools that tools="write" adds. A file is replaced whole, or not at all."""

import fcntl
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from evidence.errors import Unwritable
from evidence.files import write_whole
from workers.tools.guard import Guard, open_regular
from workers.tools.places import fold
from workers.tools.threads import in_thread
from workers.tools.tool import Arguments, Scope, ToolError, tool

_LARGEST_BYTES = 16 * 2**20
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_LOCKS = 64


class WriteFile(Arguments):
    """Create a file, with its folders, or replace all that it holds."""

    path: str
    content: str


class EditFile(Arguments):
    """Replace old_text with new_text in a file. old_text must occur exactly once, unless replace_all is true."""

    path: str
    old_text: Annotated[str, Meta(min_length=1)]
    new_text: str
    replace_all: bool = False


@tool(WriteFile, effect=True)
async def write_file(given: WriteFile, scope: Scope) -> str:
    def content(path: Path) -> bytes:
        if ("[redacted]" in given.content or "\ufffd" in given.content) and path.exists():
            before = (data := _read(path)).decode(errors="replace")
            if "\ufffd" in given.content and before.encode() != data:
                raise ToolError("The file has bytes that aren't UTF-8, shown as \ufffd. To keep them, use edit_file.")
            if "[redacted]" in given.content and scope.context.redactor.text(before) != before:
                raise ToolError("The file holds a key, which you saw as [redacted]. To keep it, use edit_file.")
        return given.content.encode()

    await in_thread(partial(_change, given.path, content, scope))
    return f"Wrote {given.path}."


@tool(EditFile, effect=True)
async def edit_file(given: EditFile, scope: Scope) -> str:
    await in_thread(partial(_change, given.path, lambda path: _edited(_read(path), given), scope))
    return f"Edited {given.path}."


def _change(given: str, content: Callable[[Path], bytes], scope: Scope) -> None:
    guard = Guard(scope.context)
    path = guard.to_write(given)
    with _alone_with(path.relative_to(guard.folder), scope.context.root):
        mode = None
        if os.path.lexists(path):
            open_regular(path).close()
            mode = stat.S_IMODE(path.stat().st_mode)
            if not mode & 0o222 or not os.access(path, os.W_OK):  # a rename would get round this
                raise ToolError(f"{given} is read-only.")
        try:
            write_whole(path, content(path), mode=0o666 if mode is None else mode)
        except Unwritable as fault:
            raise fault.__cause__ or fault from None
        if mode is not None:
            path.chmod(mode)  # the umask may have taken bits away


@contextmanager
def _alone_with(path: Path, root: Path) -> Iterator[None]:
    """Two calls that edit one file must not lose each other's change, whichever workers have them."""
    locks = root / ".fanfold" / "file-locks"
    locks.mkdir(exist_ok=True)
    with (locks / str(zlib.crc32(os.fsencode("/".join(fold(path.parts)))) % _LOCKS)).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _read(path: Path) -> bytes:
    with open_regular(path) as file:
        data = file.read(_LARGEST_BYTES + 1)
    if len(data) > _LARGEST_BYTES:
        raise ToolError(f"The file is over {_LARGEST_BYTES // 2**20} MB, which is too large to edit.")
    return data


def _edited(data: bytes, given: EditFile) -> bytes:
    """Works on bytes, so that the rest of the file stays as it is, whatever its encoding and line ends."""
    old, new = _with_lf(given.old_text.encode()), _with_lf(given.new_text.encode())
    plain = _with_lf(data)
    count = plain.count(old)
    if not count:
        raise ToolError("old_text is not in the file. Read the file again, and copy the text exactly.")
    if count > 1 and not given.replace_all:
        raise ToolError(f"old_text occurs {count} times. Give more of the text around it, or set replace_all.")
    if b"\r\n" not in data:
        return data.replace(old, new)
    pieces, position = [], 0
    for gap in plain.split(old)[:-1]:
        start = _skip(data, position, gap)
        end = _skip(data, start, old)
        pieces += [data[position:start], _keeping_line_ends(data, start, end, new)]
        position = end
    return b"".join([*pieces, data[position:]])


def _skip(data: bytes, position: int, plain: bytes) -> int:
    """Where `plain` ends in `data`, which may have CRLF for any of its LFs."""
    *lines, rest = plain.split(b"\n")
    for _ in lines:
        position = data.index(b"\n", position) + 1
    return position + len(rest)


def _keeping_line_ends(data: bytes, start: int, end: int, new: bytes) -> bytes:
    """Lines that were given only as context keep their own ends, which matters in a file that mixes them."""
    before, after = _LINE.findall(data[start:end]), _LINE.findall(new)
    head = _unchanged(before, after)
    tail = _unchanged(before[len(head) :][::-1], after[len(head) :][::-1])[::-1]
    changed = b"".join(after[len(head) : len(after) - len(tail)])
    line_end = _line_end_at(data, start + sum(map(len, head)))
    return b"".join([*head, changed.replace(b"\n", line_end), *tail])


def _unchanged(before: list[bytes], after: list[bytes]) -> list[bytes]:
    same = takewhile(lambda pair: _with_lf(pair[0]) == pair[1], zip(before, after, strict=False))
    return [line for line, _ in same]


def _line_end_at(data: bytes, position: int) -> bytes:
    end = data.find(b"\n", position)
    return b"\r\n" if data.endswith(b"\r\n", 0, (data.rfind(b"\n") if end < 0 else end) + 1) else b"\n"


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")
