"""The branches in the list that `parallel` is given."""

import ast
from typing import NamedTuple

from orchestrator.authoring.source.counts import ONE, UNBOUNDED, Count, Sizes
from orchestrator.authoring.source.program import Program


class Branch(NamedTuple):
    node: ast.AST
    times: Count


def branches_of(program: Program, sizes: Sizes, listed: ast.AST) -> list[Branch]:
    """A list that can't be followed stands for its own branches, any number of times."""
    value = program.value_of(listed)
    match value:
        case ast.List(parts) | ast.Tuple(parts):
            found = [branch for part in parts for branch in _element(program, sizes, part)]
        case ast.ListComp(element) | ast.GeneratorExp(element):
            found = [Branch(element, sizes.length(value))]
        case ast.BinOp(first, ast.Add(), second):
            found = [*branches_of(program, sizes, first), *branches_of(program, sizes, second)]
        case ast.Call(function, [stage, items]) if program.dotted(function) == "map":
            found = [Branch(stage, sizes.length(items))]
        case _:
            return [Branch(ast.Name(program.text_of(listed)), UNBOUNDED)]
    for addition in program.additions(program.variable(listed)):
        times = sizes.turns(addition, value)
        match addition:
            case ast.Call(ast.Attribute(attr="append"), [element]):
                found.append(Branch(element, times))
            case ast.Call(ast.Attribute(attr="extend"), [more]):
                found += [Branch(node, each * times) for node, each in branches_of(program, sizes, more)]
            case _:
                found.append(Branch(ast.Name(program.text_of(addition)), UNBOUNDED))
    return found


def _element(program: Program, sizes: Sizes, part: ast.expr) -> list[Branch]:
    return branches_of(program, sizes, part.value) if isinstance(part, ast.Starred) else [Branch(part, ONE)]
