"""The methods of `Run`, read from the class itself so that the checker can't fall behind it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from orchestrator.engine.run import Run
from orchestrator.engine.workflow import workflow
from orchestrator.engine.worktrees import Worktree

CALLS = ("agent", "try_agent", "command")
GROUPS = ("parallel", "pipeline")


@dataclass(frozen=True)
class Method:
    is_async: bool
    positional: tuple[str, ...]
    takes_more_positional: bool
    keywords: frozenset[str] | None  # None if any will do
    required: tuple[str, ...]


@cache
def run_members() -> dict[str, Method | None]:
    """None stands for a property."""
    return _members(Run)


@cache
def worktree_members() -> dict[str, Method | None]:
    return _members(Worktree)


def decorator_options() -> frozenset[str]:
    return _method(workflow).keywords or frozenset()


def _members(owner: type) -> dict[str, Method | None]:
    public = {name: member for name, member in vars(owner).items() if not name.startswith("_")}
    return {name: _method(member) if inspect.isfunction(member) else None for name, member in public.items()}


def _method(function: Callable[..., Any]) -> Method:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    keywords = frozenset(p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    # `**options: Unpack[Options]` takes that TypedDict's keys, and any other `**` takes everything.
    spreads = [get_args(p.annotation) for p in parameters if p.kind == p.VAR_KEYWORD]
    return Method(
        inspect.iscoroutinefunction(function),
        tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD),
        any(p.kind == p.VAR_POSITIONAL for p in parameters),
        keywords.union(*(spread[0].__annotations__ for spread in spreads)) if all(spreads) else None,
        tuple(p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)),
    )
