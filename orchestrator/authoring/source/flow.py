"""Following a value forward, through names and containers, to where it is used."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from orchestrator.authoring.source.program import Program, closure
from orchestrator.authoring.source.scopes import ADDING_METHODS, Comprehension, Variable, bound_arguments

_COPIES = ("list", "tuple", "sorted", "reversed", "iter")
_WRAPPERS = ("asyncio.wait_for", "asyncio.shield")
_MOST_DEPTH = 3  # a list that is put into itself would never end


class Holder(NamedTuple):
    """An expression that is the value, or has it inside `depth` containers."""

    node: ast.AST
    depth: int = 0


class Flow:
    """All that the starting values pass through. They share the work, since thousands may share a variable."""

    def __init__(self, program: Program, starts: Iterable[Holder]) -> None:
        self._onward = cache(partial(next_holders, program))
        self._sources: dict[Holder, list[Holder]] = defaultdict(list)
        reached = closure(starts, lambda holder: self._onward(holder) or ())
        for holder in reached:
            for later in self._onward(holder) or ():
                self._sources[later].append(holder)
        # Each is used by its parent in a way that can't be followed.
        self.ends = [holder for holder in reached if self._onward(holder) is None]

    def leading_to(self, ends: Iterable[Holder]) -> set[Holder]:
        return closure(ends, self._sources.__getitem__)


def stands_for_variable(program: Program, node: ast.AST) -> bool:
    """A value that is assigned goes to its variable's first binding, and from there to every reader."""
    variable = program.variable(node)
    return variable is not None and node is variable.stores[0]


def next_holders(program: Program, holder: Holder) -> list[Holder] | None:
    node, depth = holder
    if (variable := program.variable(node)) and stands_for_variable(program, node):
        return [Holder(load, depth) for load in variable.loads]
    use, boxed = program.parent[node], min(depth + 1, _MOST_DEPTH)
    if container := stored_in(program, node):
        return _into(container, depth if _is_merged(use) else boxed)
    match use:
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
            return [Holder(use, boxed)]
        case ast.Starred() if depth:
            return [Holder(use, depth - 1)]
        case ast.keyword() | ast.BoolOp():
            return [Holder(use, depth)]
        case ast.IfExp() if node is not use.test:
            return [Holder(use, depth)]
        case ast.BinOp() if depth:
            return [Holder(use, depth)]
        case ast.Subscript() if depth and node is use.value and isinstance(use.ctx, ast.Load):
            return [Holder(use, depth if isinstance(use.slice, ast.Slice) else depth - 1)]
        case ast.For(target=ast.Name()) | ast.comprehension(target=ast.Name()) if depth and node is use.iter:
            return _into(program.variable(use.target), depth - 1)
        case ast.Assign([ast.Name() as target]) | ast.AnnAssign(ast.Name() as target):
            return _into(program.variable(target), depth)
        case ast.NamedExpr():
            return [Holder(use, depth), *_into(program.variable(use.target), depth)]
        case ast.Attribute(attr="values") if depth:
            return [Holder(program.parent[use], depth)]
        case ast.Call():
            return _through_call(program, use, holder)
    return [Holder(use, boxed)] if isinstance(use, Comprehension) else None


def stored_in(program: Program, node: ast.AST) -> Variable | None:
    """The container that the value is put into, by `append`, `+=`, `all = all + ...` or a subscript."""
    match program.parent[node]:
        case ast.Call(ast.Attribute(ast.Name() as name, method), arguments) if node in arguments:
            return program.variable(name) if method in ADDING_METHODS else None
        case ast.Assign([ast.Subscript(ast.Name() as name)]) | ast.AugAssign(ast.Name() as name):
            return program.variable(name) if isinstance(node, ast.expr) and node is not name else None
        case ast.Assign([target], value) if node is value and own_uses(program, target):
            return program.variable(target)
    return None


def own_uses(program: Program, store: ast.AST) -> list[ast.AST]:
    """Where the assignment reads its own target, as in `all = all + [one]` or `all = [*all, one]`."""
    value, variable = program.assigned(store), program.variable(store)
    parts = ast.iter_child_nodes(value) if isinstance(value, ast.BinOp | ast.List | ast.Tuple) else ()
    inner = (part.value if isinstance(part, ast.Starred) else part for part in parts)
    return [part for part in inner if variable and program.variable(part) is variable]


def _is_merged(use: ast.AST) -> bool:
    match use:
        case ast.AugAssign() | ast.Call(ast.Attribute(attr="extend" | "update")) | ast.Assign([ast.Name()]):
            return True
    return False


def _through_call(program: Program, call: ast.Call, holder: Holder) -> list[Holder] | None:
    name = program.dotted(call.func)
    if name in (_COPIES if holder.depth else _WRAPPERS):
        return [Holder(call, holder.depth)]
    function = program.local_function(call.func)
    given = holder.node.value if isinstance(holder.node, ast.keyword) else holder.node
    for parameter, argument in bound_arguments(function, call) if function else ():
        if argument is given:
            return _into(program.variable(parameter), holder.depth)
    return None


def _into(variable: Variable | None, depth: int) -> list[Holder]:
    return [Holder(variable.stores[0], depth)] if variable else []
