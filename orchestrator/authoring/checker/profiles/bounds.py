"""Every loop ends: it goes over a list that stands still, or over a range that the source fixes."""

import ast
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.counts import Sizes
from orchestrator.authoring.source.program import Program, closure
from orchestrator.authoring.source.scopes import Definition

_BOUND_IT = "Write `for turn in range(LIMIT)` with a constant LIMIT, and return a failure after it."


def find(program: Program) -> Iterator[Finding]:
    sizes = Sizes(program)
    for endless in program.all(ast.While):
        yield Finding("unbounded-loop", endless, "A `while` loop has no bound that the source shows.", _BOUND_IT)
    for call in program.all(ast.Call):
        if program.dotted(call.func) == "range" and not all(_is_fixed(program, sizes, end) for end in call.args):
            yield Finding("unbounded-loop", call, "The source doesn't fix the size of this range.", _BOUND_IT)
    for loop in program.all(ast.For):
        if _grows(program, loop):
            message = "This list grows while the loop goes over it."
            yield Finding("unbounded-loop", loop.iter, message, "Collect the new elements in another list.")
    for function in program.functions:
        if function in closure(program.mentions.get(function, ()), lambda node: program.mentions.get(node, ())):
            name = function.name if isinstance(function, Definition) else "This function"
            yield Finding("recursion", function, f"{name} leads back to itself.", _BOUND_IT)


def _is_fixed(program: Program, sizes: Sizes, node: ast.AST) -> bool:
    if sizes.integer(node) is not None:
        return True
    match program.value_of(node):
        case ast.Call(function, arguments) if program.dotted(function) == "min":
            return any(sizes.integer(argument) is not None for argument in arguments)
        case ast.Call(function):
            return program.dotted(function) == "len"
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return sizes.integer(right) is not None and _is_fixed(program, sizes, left)
    return False


def _grows(program: Program, loop: ast.For) -> bool:
    """Under its own name or another."""
    names = [node for node in ast.walk(loop.iter) if isinstance(node, ast.Name)]
    lists = {program.variable(name) or name for name in names} | set(map(program.value_of, names))
    for node in (node for statement in loop.body for node in ast.walk(statement) if isinstance(node, ast.Name)):
        use = program.parent[node]
        adds = isinstance(program.addition_at(node), ast.Call) or (
            isinstance(use, ast.AugAssign) and use.target is node
        )
        if adds and (program.variable(node) in lists or program.value_of(node) in lists):
            return True
    return False
