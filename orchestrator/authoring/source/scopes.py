"""Which variable each name means, and what little can be known of its value."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

Definition = ast.FunctionDef | ast.AsyncFunctionDef
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Node = TypeVar("Node", bound=ast.AST)

ADDING_METHODS = ("append", "appendleft", "add", "insert", "extend", "update", "setdefault")
UNKNOWN: Any = object()

_MOST_ALIASES = 20
_SHARED = (ast.expr_context, ast.operator, ast.boolop, ast.cmpop, ast.unaryop)  # one object serves every place


@dataclass(eq=False)
class Variable:
    name: str
    scope: ast.AST
    stores: list[ast.AST] = field(default_factory=list)
    loads: list[ast.Name] = field(default_factory=list)


class Scopes:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.parent: dict[ast.AST, ast.AST] = {}
        self.scope: dict[ast.AST, ast.AST] = {tree: tree}
        self.variables: dict[tuple[ast.AST, str], Variable] = {}
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        self._meant: dict[ast.AST, Variable] = {}
        self._index()
        self._resolve()

    def all(self, *kinds: type[Node]) -> list[Node]:
        return [node for kind in kinds for node in self._by_type.get(kind, ())]

    @cached_property
    def functions(self) -> list[Function]:
        return [*self.all(ast.FunctionDef), *self.all(ast.AsyncFunctionDef), *self.all(ast.Lambda)]

    def variable(self, node: ast.AST) -> Variable | None:
        """Of a name, a parameter or a definition. None for a builtin."""
        return self._meant.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node is not self.tree:
            node = self.parent[node]
            yield node

    def is_inside(self, node: ast.AST, outer: ast.AST) -> bool:
        return outer in self.ancestors(node)

    def function_around(self, node: ast.AST) -> Function | None:
        while node is not self.tree:
            node = self.scope[node]
            if isinstance(node, Function):
                return node
        return None

    def assigned(self, store: ast.AST) -> ast.expr | None:
        """The value, if `store` is the whole target of an assignment."""
        statement = self.parent[store]
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.NamedExpr)
        return getattr(statement, "value", None) if is_assignment else None

    def value_of(self, node: ast.AST) -> ast.AST:
        """What a name that is bound once stands for: an expression or a definition. Else the node itself."""
        for _ in range(_MOST_ALIASES):
            variable = self.variable(node) if isinstance(node, ast.Name) else None
            store = variable.stores[0] if variable and len(variable.stores) == 1 else None
            if isinstance(store, Definition | ast.ClassDef):
                return store
            if store is None or (value := self.assigned(store)) is None:
                break
            node = value
        return node

    def constant(self, node: ast.AST | None) -> Any:
        """A literal, or a flat list of them, given directly or by name. Else UNKNOWN."""
        value = node and self.value_of(node)
        if isinstance(value, ast.Constant):
            return value.value
        if node and isinstance(value, ast.List | ast.Tuple) and not self.additions(self.variable(node)):
            parts = [self.value_of(part) for part in value.elts]
            if all(isinstance(part, ast.Constant) for part in parts):
                return [part.value for part in parts if isinstance(part, ast.Constant)]
        return UNKNOWN

    def additions(self, variable: Variable | None) -> list[ast.AST]:
        """Where something is put into the container that it names."""
        return [use for load in (variable.loads if variable else ()) if (use := self.addition_at(load))]

    def addition_at(self, load: ast.AST) -> ast.AST | None:
        use = self.parent[load]
        if isinstance(use, ast.Attribute) and use.attr in ADDING_METHODS:
            return self.parent[use]
        is_store = isinstance(use, ast.Subscript) and use.value is load and isinstance(use.ctx, ast.Store)
        return use if is_store else None

    def dotted(self, node: ast.AST) -> str:
        """The full name of something imported or built in, such as "datetime.datetime.now". Else ""."""
        if isinstance(node, ast.Attribute):
            return f"{base}.{node.attr}" if (base := self.dotted(node.value)) else ""
        if not isinstance(node, ast.Name):
            return ""
        if (variable := self.variable(node)) is None:
            return node.id
        if not isinstance(alias := variable.stores[0], ast.alias):
            return ""
        if isinstance(statement := self.parent[alias], ast.ImportFrom):
            return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        return alias.name if alias.asname else node.id

    def _index(self) -> None:
        waiting: list[ast.AST] = [self.tree]
        while waiting:
            node = waiting.pop()
            self._by_type[type(node)].append(node)
            children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, _SHARED)]
            for child in children:
                self.parent[child] = node
                self.scope[child] = self._scope_of(child, node)
            waiting += reversed(children)

    def _scope_of(self, child: ast.AST, node: ast.AST) -> ast.AST:
        """Defaults, annotations, decorators and a comprehension's first iterable are evaluated outside."""
        scope = self.scope[node]
        if isinstance(node, Definition | ast.ClassDef):
            return node if isinstance(child, ast.stmt) else scope
        if isinstance(node, Comprehension) or (isinstance(node, ast.Lambda) and child is node.body):
            return node
        if isinstance(child, ast.arg):
            return self.parent[node]
        if isinstance(node, ast.arg):
            return self.scope[scope]
        if isinstance(node, ast.comprehension) and child is node.iter and isinstance(scope, Comprehension):
            return self.scope[scope] if node is scope.generators[0] else scope
        while isinstance(node, ast.NamedExpr) and child is node.target and isinstance(scope, Comprehension):
            scope = self.scope[scope]
        return scope

    def _resolve(self) -> None:
        globals_ = {(self.scope[node], name) for node in self.all(ast.Global) for name in node.names}
        nonlocals = {(self.scope[node], name) for node in self.all(ast.Nonlocal) for name in node.names}
        stores = [(node, name) for node in self.parent if (name := _name_bound_by(node))]
        for node, name in sorted(stores, key=lambda store: (self.scope[store[0]], store[1]) in nonlocals):
            key = (self.scope[node], name)
            outer = self._look_up(self.scope[key[0]], name) if key in nonlocals else None
            key = (self.tree, name) if key in globals_ else key
            self._meant[node] = variable = outer or self.variables.setdefault(key, Variable(name, key[0]))
            variable.stores.append(node)
        for node in self.all(ast.Name):
            if isinstance(node.ctx, ast.Load) and (found := self._look_up(self.scope[node], node.id)):
                self._meant[node] = found
                found.loads.append(node)

    def _look_up(self, start: ast.AST, name: str) -> Variable | None:
        scope = start
        while True:
            found = self.variables.get((scope, name))
            if scope is self.tree or (found and (scope is start or not isinstance(scope, ast.ClassDef))):
                return found
            scope = self.scope[scope]


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.MatchMapping):
        return node.rest
    return node.name if isinstance(node, _NAMED) else None


_NAMED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)


def positional_parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def bound_arguments(function: Function, call: ast.Call, skip: int = 0) -> Iterator[tuple[ast.arg, ast.expr]]:
    """`skip` is how many of the call's first arguments aren't the function's, as in `partial`."""
    parameters = positional_parameters(function)
    for parameter, argument in zip(parameters, call.args[skip:], strict=False):
        if isinstance(argument, ast.Starred):
            break
        yield parameter, argument
    named = {parameter.arg: parameter for parameter in (*parameters, *function.args.kwonlyargs)}
    yield from ((named[keyword.arg], keyword.value) for keyword in call.keywords if keyword.arg in named)


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)
