"""Which expressions hold text that the author didn't write: the input, items, answers and programs' output."""

import ast
from collections import defaultdict
from collections.abc import Iterable

from orchestrator.authoring.source.parsing import too_deep
from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.run_api import GROUPS
from orchestrator.authoring.source.scopes import (
    Function,
    Variable,
    bound_arguments,
    keyword,
    positional_parameters,
)

# The ways into a value that end at such text. A step is a field's name, or ANY for an element.
Paths = frozenset[tuple[str, ...]]

ANY = "*"
PLAIN: Paths = frozenset()
TEXT: Paths = frozenset({()})

_MOST_STEPS = 4
_MOST_PATHS = 64
_MOST_PASSES = 50  # each carries a value past one more assignment that is written before it
_PLAIN_METHODS = ("now", "random", "phase", "log", "publish_artifact", "worktree", "workspace_dir")


def inside(step: str, paths: Paths) -> Paths:
    return frozenset((step, *path)[:_MOST_STEPS] for path in paths)


def at(step: str, paths: Paths) -> Paths:
    return frozenset(path[1:] for path in paths if not path or ANY in (step, path[0]) or path[0] == step)


def _union(parts: Iterable[Paths]) -> Paths:
    return PLAIN.union(*parts)


def _as_text(parts: Iterable[Paths]) -> Paths:
    return TEXT if any(parts) else PLAIN


def _outcome(value: Paths) -> Paths:
    return inside("value", value) | inside("message", TEXT)


class Texts:
    """A variable holds whatever is assigned to it anywhere. A function or a coroutine stands for its result."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._held: dict[Variable, Paths] = defaultdict(frozenset)
        self._known: dict[ast.AST, Paths] = {}
        self._returns: dict[ast.AST | None, list[ast.expr]] = defaultdict(list)
        for statement in program.all(ast.Return):
            self._returns[program.function_around(statement)] += filter(None, [statement.value])
        for function in program.workflows:
            for parameter in positional_parameters(function)[1:]:
                self._bind(parameter, self._of_type(parameter.annotation))
        for _ in range(_MOST_PASSES):
            before, self._known = dict(self._held), {}
            for node in program.parent:
                self._assign(node)
            if before == self._held:
                return
        raise too_deep()

    def of(self, node: ast.AST | None) -> Paths:
        if node is None:
            return PLAIN
        if variable := self._program.variable(node):
            return self._held.get(variable, PLAIN)
        if node not in self._known:
            self._known[node] = self._evaluate(node)
        return self._known[node]

    def _of_type(self, annotation: ast.AST | None) -> Paths:
        """What a model of the file's own has checked is data, and may steer."""
        nodes = list(ast.walk(annotation)) if annotation else []
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        if any(isinstance(self._program.value_of(node), ast.ClassDef | ast.Dict) for node in nodes):
            return PLAIN
        if names and not names & {"str", "Any", "object"}:
            return PLAIN
        return inside(ANY, TEXT) if names & {"list", "tuple", "dict"} else TEXT

    def _bind(self, target: ast.AST, paths: Paths) -> None:
        match target:
            case ast.Tuple(parts) | ast.List(parts):
                is_exact = not any(isinstance(part, ast.Starred) for part in parts)
                for index, part in enumerate(parts):
                    self._bind(part, at(str(index) if is_exact else ANY, paths))
            case ast.Starred(whole) | ast.Subscript(whole) | ast.Attribute(whole):
                self._bind(whole, inside(ANY, paths))
            case _ if paths and (variable := self._program.variable(target)):
                held = self._held[variable]
                self._held[variable] = held | (paths if len(held) < _MOST_PATHS else TEXT)

    def _assign(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._bind(target, self.of(value))
            case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr():
                self._bind(node.target, self.of(node.value))
            case ast.For() | ast.comprehension():
                self._bind(node.target, at(ANY, self.of(node.iter)))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._bind(node, _union(map(self.of, self._returns[node])))
            case ast.arguments():
                defaults = zip(reversed([*node.posonlyargs, *node.args]), reversed(node.defaults), strict=False)
                for parameter, default in (*defaults, *zip(node.kwonlyargs, node.kw_defaults, strict=True)):
                    self._bind(parameter, self.of(default))
            case ast.Call(ast.Attribute(owner, "append"), [element]):
                self._bind(owner, inside(ANY, self.of(element)))
            case ast.Call() if function := self._program.local_function(node.func):
                for parameter, argument in bound_arguments(function, node):
                    self._bind(parameter, self.of(argument))
            case ast.Call(_, [items, *stages]) if self._program.method_name(node) == "pipeline":
                self._feed(stages, at(ANY, self.of(items)))

    def _feed(self, stages: list[ast.expr], value: Paths) -> None:
        for stage in stages:
            for function in self._functions_in(stage):
                for parameter in positional_parameters(function)[:1]:
                    self._bind(parameter, value)
            value = self.of(stage)

    def _functions_in(self, stage: ast.expr) -> list[Function]:
        """Every function of the file, if it isn't plain which one is meant."""
        function = self._program.local_function(stage)
        return [function] if function else [f for f in self._program.functions if f not in self._program.workflows]

    def _evaluate(self, node: ast.AST) -> Paths:
        match node:
            case ast.Await(value) | ast.NamedExpr(_, value) | ast.Lambda(_, value) | ast.FormattedValue(value):
                return self.of(value)
            case ast.JoinedStr(parts):
                return _as_text(map(self.of, parts))
            case ast.BinOp(first, _, second) | ast.IfExp(_, first, second):
                return self.of(first) | self.of(second)
            case ast.BoolOp(_, parts):
                return _union(map(self.of, parts))
            case ast.Starred(whole):
                return at(ANY, self.of(whole))
            case ast.Tuple(parts) if not any(isinstance(part, ast.Starred) for part in parts):
                return _union(inside(str(index), self.of(part)) for index, part in enumerate(parts))
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return inside(ANY, _union(map(self.of, parts)))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return _union(inside(self._step(k), self.of(k) | self.of(v)) if k else self.of(v) for k, v in pairs)
            case ast.DictComp(key, value):
                return inside(ANY, self.of(key) | self.of(value))
            case ast.Attribute(whole, name):
                return at(name, self.of(whole))
            case ast.Subscript(whole, index):
                return self.of(whole) if isinstance(index, ast.Slice) else at(self._step(index), self.of(whole))
            case ast.Call():
                method = self._program.method_name(node)
                return self._of_run_call(node, method) if method else self._of_call(node)
            case ast.ListComp(element) | ast.SetComp(element) | ast.GeneratorExp(element):
                return inside(ANY, self.of(element))
        return PLAIN

    def _step(self, index: ast.AST) -> str:
        value = self._program.constant(index)
        return str(value) if isinstance(value, str | int) else ANY

    def _of_call(self, call: ast.Call) -> Paths:
        given = [*map(self.of, call.args), *(self.of(named.value) for named in call.keywords)]
        match self._program.dotted(call.func), call.func:
            case (("len" | "range" | "bool" | "int" | "float" | "sum" | "any" | "all"), _):
                return PLAIN
            case (("list" | "tuple" | "reversed"), _):
                return inside(ANY, at(ANY, _union(given)))
            case "enumerate", _:
                return inside(ANY, inside("1", at(ANY, _union(given[:1]))))
            case "zip", _:
                return inside(ANY, _union(inside(str(index), at(ANY, part)) for index, part in enumerate(given)))
            case "dict", _:
                return inside(ANY, _as_text(given))
            case _, ast.Attribute(_, "diff"):
                return TEXT
            case _, ast.Attribute() if self._program.method(call):
                return PLAIN
            case _, ast.Attribute(owner, "values" | "keys"):
                return inside(ANY, at(ANY, self.of(owner)))
            case _, ast.Attribute(owner, "items"):
                return inside(ANY, inside("1", at(ANY, self.of(owner))))
        if isinstance(self._program.value_of(call.func), ast.ClassDef):
            return _union(inside(named.arg or ANY, self.of(named.value)) for named in call.keywords)
        return self.of(call.func) if self._program.local_function(call.func) else _as_text([self.of(call.func), *given])

    def _of_run_call(self, call: ast.Call, name: str) -> Paths:
        if name in GROUPS:
            is_staged = name == "pipeline" and len(call.args) > 1
            listed = self._program.argument(call, "branches" if name == "parallel" else "items")
            result = self.of(call.args[-1]) if is_staged else at(ANY, self.of(listed))
            collects = (mode := keyword(call, "on_failure")) and self._program.constant(mode) != "raise"
            return inside(ANY, _outcome(result) if collects else result)
        match name:
            case "agent" | "try_agent" | "fusion":
                answer = PLAIN if self._is_given(call, "choice") else self._of_type(keyword(call, "output"))
                return _outcome(answer) if name == "try_agent" else answer
            case "items":
                return inside(ANY, self._of_type(self._program.argument(call, "model")))
            case "await_operator":
                return PLAIN if self._is_given(call, "options") else TEXT
            case "command":
                return inside("stdout", TEXT) | inside("stderr", TEXT)
            case "check_source":
                return inside("diagnostics", TEXT)
            case "prompt_file":
                return _as_text(self.of(named.value) for named in call.keywords)
        return PLAIN if name in _PLAIN_METHODS else TEXT

    def _is_given(self, call: ast.Call, option: str) -> bool:
        node = keyword(call, option)
        return node is not None and self._program.constant(node) not in (None, [])
