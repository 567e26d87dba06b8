"""Which item each branch of a `parallel` works on, judged by what the branch was given."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from orchestrator.engine.items import Items


def items_given_to(branches: Sequence[Any], items: Items) -> list[int | None]:
    """Only if each was given exactly one item, and no two the same one: a wrong row is worse than none."""
    unknown: list[int | None] = [None] * len(branches)
    if not items.stored.values:
        return unknown
    given: list[Any] = []
    for branch in branches:
        its_own = {id(value): value for value in _arguments(branch) if items.has(value)}
        if len(its_own) != 1:
            return unknown
        given += its_own.values()
    found = items.find(given)
    # After a group that named these items, it may be a mere follow-up, which must not hide their answers or failures.
    return found if len(set(found)) == len(found) and items.named.isdisjoint(found) else unknown


def _arguments(branch: Any) -> Iterable[Any]:
    if inspect.iscoroutine(branch):
        yield from inspect.getcoroutinelocals(branch).values()
    elif isinstance(branch, partial):
        yield from (*branch.args, *branch.keywords.values())
    elif inspect.isfunction(branch):
        yield from (*(branch.__defaults__ or ()), *(branch.__kwdefaults__ or {}).values())
        for cell in branch.__closure__ or ():
            with suppress(ValueError):  # it has no value yet
                yield cell.cell_contents
