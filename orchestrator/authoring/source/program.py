"""A file as a workflow: its declaration, where `run` is used, and which functions make calls."""

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import TypeVar

from orchestrator.authoring.source.parsing import parse
from orchestrator.authoring.source.run_api import Method, run_members, worktree_members
from orchestrator.authoring.source.scopes import (
    Definition,
    Function,
    Scopes,
    bound_arguments,
    keyword,
    positional_parameters,
)

T = TypeVar("T")

_DECORATOR = ("workflow", "orchestrator.workflow", "orchestrator.engine.workflow.workflow")
_RUN = ("Run", "orchestrator.Run", "orchestrator.engine.run.Run")


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    found = set(start)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def encodable(text: str) -> str:
    """A string literal may hold half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()


def shortened(text: str, width: int = 60) -> str:
    line = encodable(" ".join(text.split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


class Program(Scopes):
    def __init__(self, source: bytes, used: Collection[str] = ()) -> None:
        """For a helper, `used` has the names that the files around it mention."""
        tree, self.lines = parse(source)
        super().__init__(tree)
        self.workflows = {
            function: decorator
            for function in self.functions
            if isinstance(function, Definition) and self.scope[function] is tree
            for decorator in function.decorator_list
            if self.dotted(decorator.func if isinstance(decorator, ast.Call) else decorator) in _DECORATOR
        }
        self.workflow = next(iter(self.workflows), None)
        self._exported = [v.stores[0] for v in self.variables.values() if v.scope is tree and v.name in used]

    def option(self, name: str) -> ast.expr | None:
        """An argument of @workflow."""
        decorator = self.workflow and self.workflows[self.workflow]
        return keyword(decorator, name) if isinstance(decorator, ast.Call) else None

    def declared(self, name: str, kind: type[T]) -> T | None:
        value = self.constant(self.option(name))
        return value if isinstance(value, kind) else None

    def text_of(self, node: ast.AST, width: int = 60) -> str:
        return shortened(ast.unparse(node), width)

    def local_function(self, node: ast.AST) -> Function | None:
        value = self.value_of(node)
        return value if isinstance(value, Function) else None

    def is_partial(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(node.args) and self.dotted(node.func) == "functools.partial"

    @cached_property
    def runs(self) -> set[ast.AST]:
        """Every expression that is surely the Run."""
        first = [parameter for function in self.workflows for parameter in positional_parameters(function)[:1]]
        typed = [p for p in self.all(ast.arg) if p.annotation and self._is_run_type(p.annotation)]
        lent = [p for f in self._exported if isinstance(f, Definition) for p in f.args.args if p.arg == "run"]
        parameters: list[ast.AST] = [*first, *typed, *(p for p in lent if not p.annotation)]
        found = closure(parameters, self._where_it_goes)
        return {node for node in found if isinstance(getattr(node, "ctx", None), ast.Load)}

    def _is_run_type(self, annotation: ast.expr) -> bool:
        if isinstance(annotation, ast.Constant):
            return annotation.value == "Run" and any(
                isinstance(statement := self.parent[alias], ast.ImportFrom) and statement.module == "orchestrator"
                for alias in self.all(ast.alias)
                if alias.name == "Run"
            )
        return self.dotted(annotation) in _RUN

    def _where_it_goes(self, node: ast.AST) -> Iterator[ast.AST]:
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            variable = self.variable(node)
            if variable and len(variable.stores) == 1:
                yield from variable.loads
            elif isinstance(node, ast.Attribute):
                yield from self._readers_of_field(node)
            return
        use = self.parent[node]
        use = self.parent[use] if isinstance(use, ast.keyword) else use
        if isinstance(use, ast.Assign):
            yield from use.targets
        elif isinstance(use, ast.Call):
            skip = int(self.is_partial(use))
            if function := self.local_function(use.args[0] if skip else use.func):
                yield from (parameter for parameter, given in bound_arguments(function, use, skip) if given is node)

    def _readers_of_field(self, field: ast.Attribute) -> Iterator[ast.AST]:
        """`self.run`, in the class that stores it."""
        owner = next((node for node in self.ancestors(field) if isinstance(node, ast.ClassDef)), None)
        for node in ast.walk(owner) if owner else ():
            if isinstance(node, ast.Attribute) and node.attr == field.attr and ast.unparse(node) == ast.unparse(field):
                yield node

    @cached_property
    def run_calls(self) -> dict[ast.Call, str]:
        """With the method's name, in the order of the source."""
        callees = ((call, self.value_of(call.func)) for call in self.all(ast.Call))
        return {call: f.attr for call, f in callees if isinstance(f, ast.Attribute) and f.value in self.runs}

    def method_name(self, node: ast.AST) -> str | None:
        return self.run_calls.get(node) if isinstance(node, ast.Call) else None

    def method(self, call: ast.Call) -> Method | None:
        """Of the Run, or of a worktree."""
        if call in self.run_calls:
            return run_members().get(self.run_calls[call])
        if isinstance(call.func, ast.Attribute):
            owner = self.value_of(call.func.value)
            if isinstance(owner, ast.Await) and self.method_name(owner.value) == "worktree":
                return worktree_members().get(call.func.attr)
        return None

    def argument(self, call: ast.Call, name: str) -> ast.expr | None:
        """Of a method, given by position or by name."""
        method = self.method(call)
        by_position = dict(zip(method.positional if method else (), call.args, strict=False))
        return by_position.get(name) or keyword(call, name)

    @cached_property
    def mentions(self) -> dict[ast.AST, set[ast.AST]]:
        """For the module and each function or class: the functions and classes that it may set going."""
        found: dict[ast.AST, set[ast.AST]] = defaultdict(set)
        for node in [*self.functions, *self.all(ast.ClassDef)]:
            variable = self.variable(node)
            if isinstance(self.scope[node], ast.ClassDef):
                found[self.scope[node]].add(node)
            uses: list[ast.AST] = [*variable.loads] if variable else [node]
            if isinstance(node, ast.Lambda) and isinstance(holder := self.parent[node], ast.Assign):
                uses += [load for v in map(self.variable, holder.targets) if v for load in v.loads]
            for use in uses:
                if not self._is_under_main_guard(use):
                    found[self.function_around(use) or self.tree].add(node)
        return found

    @cached_property
    def _reachable(self) -> set[ast.AST]:
        users: list[ast.AST] = [function for run in self.runs if (function := self.function_around(run))]
        roots: list[ast.AST] = [*self.workflows, *self._exported]
        return closure([self.tree, *roots] if roots else users, lambda node: self.mentions.get(node, ()))

    def is_live(self, node: ast.AST) -> bool:
        """Whether a run may execute it."""
        return (self.function_around(node) or self.tree) in self._reachable and not self._is_under_main_guard(node)

    def _is_under_main_guard(self, node: ast.AST) -> bool:
        return any(
            isinstance(outer, ast.If) and self.parent[outer] is self.tree and _is_main_guard(outer.test)
            for outer in self.ancestors(node)
        )

    @cached_property
    def calling(self) -> set[ast.AST]:
        """The functions and classes that make calls, themselves or through others."""
        users = defaultdict(list)
        for user, used in self.mentions.items():
            for node in used:
                users[node].append(user)
        waits = [call for call in self.run_calls if (method := self.method(call)) and method.is_async]
        return closure([self.function_around(call) or self.tree for call in waits], users.__getitem__)

    @cached_property
    def in_branches(self) -> set[ast.AST]:
        """The functions that may run side by side: those that make calls and aren't simply awaited, and theirs."""

        def is_awaited(use: ast.AST) -> bool:
            call = self.parent[use]
            return isinstance(call, ast.Call) and call.func is use and isinstance(self.parent[call], ast.Await)

        def is_branch(function: Function) -> bool:
            variable = self.variable(function)
            return function in self.calling and not (variable and all(map(is_awaited, variable.loads)))

        branches: list[ast.AST] = [f for f in self.functions if f not in self.workflows and is_branch(f)]
        return closure(branches, lambda node: self.mentions.get(node, ()))

    @cached_property
    def lends_run(self) -> set[ast.AST]:
        """Where the Run goes to code that can't be followed."""
        called = {self.value_of(call.func) for call in self.run_calls}

        def is_lent(node: ast.AST) -> bool:
            if not isinstance(use := self.parent[node], ast.Attribute):
                return not any(self._where_it_goes(node))
            method = run_members().get(use.attr)
            return method is not None and method.is_async and use not in called

        return set(filter(is_lent, self.runs))


@lru_cache(1)
def program_of(source: bytes) -> Program:
    """A command may describe a file, check it and draw it."""
    return Program(source)


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False
