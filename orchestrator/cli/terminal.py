"""Writing to a terminal, where users' and models' text must stay text."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

import click
import msgspec

from evidence.documents import Failure
from evidence.presentation import result_text
from evidence.project import Project

T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])

EXIT_CODES = {"completed": 0, "failed": 1, "awaiting_operator": 3, "cancelled": 130}

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_output = 1


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 160) -> str:
    line = " ".join(text[: 2 * width].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def reserve_output() -> None:
    """From now on, whatever a workflow prints goes to standard error."""
    global _output
    sys.stdout.flush()
    _output = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def emit(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(_output, rest) :]


def emit_json(value: object) -> None:
    emit(msgspec.json.encode(value) + b"\n")


def show(text: str) -> None:
    emit(f"{harmless(text)}\n".encode())


def show_lines(lines: Iterable[str]) -> None:
    for batch in _batches(lines):
        show("\n".join(batch))


def emit_json_list(values: Iterable[object]) -> None:
    emit(b"[")
    for number, batch in enumerate(_batches(values)):
        emit(b"," * bool(number) + msgspec.json.encode(batch)[1:-1])
    emit(b"]\n")


def _batches(values: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, 1000)), [])


def show_result(value: Any) -> None:
    """Into a pipe it goes exactly, and ends with a line end."""
    text = result_text(value)
    text = harmless(text) if os.isatty(_output) else text
    emit((text if text.endswith("\n") else f"{text}\n").encode())


def page_result(value: Any) -> None:
    """Prose goes into a pipe exactly, and through a pager if it won't fit the terminal."""
    text = result_text(value)
    if not os.isatty(_output):
        emit((text if isinstance(value, str) else f"{text}\n").encode())
    elif text.count("\n") + len(text) // (size := shutil.get_terminal_size()).columns >= size.lines:
        click.echo_via_pager(harmless(text))
    else:
        show_result(value)


def tell(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not end a run
        print(harmless(text), file=sys.stderr, flush=True)


def failure_lines(failure: Failure) -> list[str]:
    lines = ["Traceback, in your code:", failure.traceback] if failure.traceback else []
    if not failure.traceback or not failure.traceback.endswith(failure.message):
        lines.append(failure.message)
    advice = failure.next.replace("\n", "\n          ")
    return [*lines, f"Stage:    {failure.stage}", f"Evidence: {failure.evidence}", f"Next:     {advice}"]


def project_option(command: Command) -> Command:
    def find(context: click.Context, _: click.Parameter, given: str | None) -> Project:
        return Project.find(given or context.find_root().params.get("project"))

    help_text = "Default: the nearest folder upward with fanfold.toml or .fanfold/, else this one."
    return click.option("--project", metavar="DIR", callback=find, help=help_text)(command)


def json_option(command: Command) -> Command:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")(command)
