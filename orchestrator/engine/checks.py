"""A workflow's arguments, checked before anything is spent on them."""

import inspect
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeVar

from evidence.errors import suggestion
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.spec import DEFAULT_QUEUE

T = TypeVar("T")

QUEUE_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)


def text(name: str, value: Any, *, may_be_blank: bool = True) -> str:
    if not isinstance(value, str):
        hint = " Is an `await` missing?" if inspect.isawaitable(value) else ""
        raise WorkflowError(f"{name} must be a string, not a {type(value).__name__}.{hint}")
    if not may_be_blank and (not value or value.isspace()):
        raise WorkflowError(f"{name} is blank.")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise WorkflowError(f"{name} is not valid Unicode at character {error.start}.") from None
    return value if type(value) is str else str.__str__(value)


def label(value: Any) -> str:
    return text("label", value, may_be_blank=False)


def options(of: str, given: Iterable[str], known: frozenset[str]) -> None:
    for name in given:
        if name not in known:
            advice = suggestion(name, known, f"It takes: {', '.join(sorted(known))}.")
            raise WorkflowError(f"{of} has no option {name!r}. {advice}")


def one_of(name: str, value: T | None, allowed: Collection[Any]) -> T | None:
    if value is not None and value not in allowed:
        raise WorkflowError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value


def queue(value: Any) -> str:
    if value is not None and not QUEUE_NAME.fullmatch(text("queue", value)):
        raise WorkflowError(f"A queue's name is up to 64 letters, digits, dashes and underscores, not {value!r}.")
    return DEFAULT_QUEUE if value is None else str(value)


def paths_inside(name: str, given: Any) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | os.PathLike) else as_list(name, given)
    paths = [PurePath(text(name, os.fspath(path) if isinstance(path, os.PathLike) else path)) for path in listed]
    for path in paths:
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in str(path):
            raise WorkflowError(f"{name} takes paths relative to the project or the worktree, not {str(path)!r}.")
    return tuple(sorted(set(map(str, paths))))


def count(name: str, value: Any, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise WorkflowError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value


def seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise WorkflowError(f"{name} must be a number of seconds above 0, not {value!r}.")
    return float(value)


def choices(given: Iterable[str]) -> tuple[str, ...]:
    listed = tuple(text("A choice", choice, may_be_blank=False) for choice in as_list("choice", given))
    if len(listed) < 2 or len(set(listed)) < len(listed):
        raise WorkflowError(f"choice needs two or more different strings, not {list(listed)!r}.")
    return listed


def argv(given: Any) -> tuple[str, ...]:
    if isinstance(given, str):
        raise WorkflowError('A command is a list, such as ["git", "status"]. For a shell, give ["sh", "-c", TEXT].')
    listed = (os.fspath(word) if isinstance(word, os.PathLike) else word for word in as_list("argv", given))
    words = tuple(text("Each word of a command", word) for word in listed)
    if not words or any("\0" in word for word in words):
        raise WorkflowError("A command needs a program to run, and can't hold a NUL character.")
    return words


def keys(given: Iterable[str | int], size: int) -> list[str | int]:
    listed = as_list("keys", given)
    if len(listed) != size:
        raise WorkflowError(f"There are {len(listed):,} keys for {size:,} branches. Give each branch one key.")
    if wrong := [key for key in listed if not isinstance(key, str | int)]:
        raise WorkflowError(f"A key must be a string or a whole number, not {wrong[0]!r}.")
    counts = Counter(text("a key", str(key)) for key in listed)
    if len(counts) != size:
        raise WorkflowError(f"The key {counts.most_common(1)[0][0]!r} is given twice. Each branch needs its own.")
    return listed


def as_list(name: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, str | bytes):
        raise WorkflowError(f"{name} is a string, which would be taken letter by letter. Give a list, such as [text].")
    if isinstance(given, set | frozenset):
        raise WorkflowError(f"{name} is a set, whose order differs from run to run. Give sorted(...) instead.")
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise WorkflowError(f"{name} must be a list, not a {type(given).__name__}.")
    return list(given)


def branches(given: list[Any]) -> None:
    for branch in given:
        if not (inspect.iscoroutine(branch) or callable(branch)):
            raise WorkflowError(
                f"A branch of parallel must be a coroutine or an async function, not a {type(branch).__name__}. "
                "Leave out any `await` or create_task around it."
            )


def stages(given: Sequence[Any]) -> None:
    for stage in given:
        if not callable(stage):
            raise WorkflowError(f"A stage of pipeline must be a function of one value, not a {type(stage).__name__}.")
