"""The branches in the list that `parallel` is given."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from orchestrator.authoring.source.counts import ONE, UNBOUNDED, Count, Sizes
from orchestrator.authoring.source.program import Program


class Branch(NamedTuple):
    node: ast.AST
    times: Count


def branches_of(program: Program, sizes: Sizes, listed: ast.AST, visit: Callable[[], None]) -> Iterator[Branch]:
    """A list that can't be followed stands for its own branches, any number of times.

    `visit` is called for each part, since lists that are each made of the one before can double.
    """

    def of(part: ast.AST) -> Iterator[Branch]:
        return branches_of(program, sizes, part, visit)

    visit()
    match value := program.value_of(listed):
        case ast.List(parts) | ast.Tuple(parts):
            for part in parts:
                visit()
                yield from of(part.value) if isinstance(part, ast.Starred) else [Branch(part, ONE)]
        case ast.ListComp(element) | ast.GeneratorExp(element):
            yield Branch(element, sizes.length(value))
        case ast.BinOp(first, ast.Add(), second):
            yield from (*of(first), *of(second))
        case ast.Call(function, [stage, items]) if program.dotted(function) == "map":
            yield Branch(stage, sizes.length(items))
        case _:
            yield Branch(ast.Name(program.text_of(listed)), UNBOUNDED)
            return
    for addition in program.additions(program.variable(listed)):
        times = sizes.turns(addition, value)
        match addition:
            case ast.Call(ast.Attribute(attr="append"), [element]):
                yield Branch(element, times)
            case ast.Call(ast.Attribute(attr="extend"), [more]):
                yield from (Branch(node, each * times) for node, each in of(more))
            case _:
                yield Branch(ast.Name(program.text_of(addition)), UNBOUNDED)
