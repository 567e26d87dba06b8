"""Every call is awaited, one at a time in its branch. A use that can't be followed is taken to be right."""

import ast
import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.flow import Flow, Holder
from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.scopes import Function

_STARTERS = ("gather", "create_task", "ensure_future", "as_completed", "wait")
_READERS = ("str", "repr", "len", "print", "int", "float", "bool", "format", "sum", "min", "max", "any", "all")
_MAY_AWAIT = ("asyncio", "builtins", "collections", "concurrent", "contextlib", "functools", "itertools", "typing")
_PLAIN_MODULES = sys.stdlib_module_names - {*_MAY_AWAIT, "copy", "heapq", "inspect", "operator", "queue", "random"}


def find(program: Program) -> Iterator[Finding]:
    for call in program.run_calls:
        method, use = program.method(call), program.parent[call]
        if method and not method.is_async and isinstance(use, ast.Await):
            yield Finding(
                "needless-await", use, f"{program.text_of(call.func)} is not async.", "Leave out the `await`."
            )
    coroutines = list(_coroutines(program))
    flow = Flow(program, [made.holder for made in coroutines])
    awaited = flow.leading_to(end for end in flow.ends if _may_be_awaited(program, end))
    for made in coroutines:
        if made.holder not in awaited:
            message = f"{program.text_of(made.by)}(...) is never awaited, so it never runs."
            yield Finding(
                "missing-await", made.holder.node, message, "Put `await` before it, or give it to run.parallel."
            )
    calls = [made.holder for made in coroutines if made.makes_calls]
    uses = {program.parent[end.node] for end in Flow(program, calls).ends}
    for use in uses.union(*(_unawaited_ancestors(program, call.node) for call in calls)):
        if isinstance(use, ast.Call) and _starts_tasks(program, use):
            message = f"{program.text_of(use.func)} makes calls overlap in one branch, so a resume can't replay them."
            yield Finding("overlapping-calls", use, message, "Use `await run.parallel([...])` or run.pipeline.")


class _Coroutine(NamedTuple):
    holder: Holder
    by: ast.expr
    makes_calls: bool


def _coroutines(program: Program) -> Iterator[_Coroutine]:
    gives_coroutine = cache(partial(_gives_coroutine, program))
    for call in program.all(ast.Call):
        is_map = program.dotted(call.func) == "map" and bool(call.args)
        callee = call.args[0] if is_map else call.func
        method, function = program.method(call), program.local_function(callee)
        if method.is_async if method else function and gives_coroutine(function):
            makes_calls = method is not None or function in program.calling
            if makes_calls or program.is_live(call):
                yield _Coroutine(Holder(call, int(is_map)), callee, makes_calls)


def _gives_coroutine(program: Program, function: Function) -> bool:
    if isinstance(function, ast.Lambda):
        values: list[ast.expr | None] = [function.body]
    elif function.decorator_list and function not in program.workflows:
        return False
    else:
        exits = (node for node in ast.walk(function) if isinstance(node, ast.Return | ast.Yield))
        own = [node for node in exits if program.function_around(node) is function]
        if isinstance(function, ast.AsyncFunctionDef):
            return not any(isinstance(node, ast.Yield) for node in own)
        values = [node.value for node in own if isinstance(node, ast.Return)]
    methods = [program.method(value) if isinstance(value, ast.Call) else None for value in values]
    return bool(methods) and all(method and method.is_async for method in methods)


def _may_be_awaited(program: Program, holder: Holder) -> bool:
    node, depth = holder
    use = program.parent[node]
    match use:
        case ast.Await():
            return not depth
        case ast.Return():
            function = program.function_around(use)
            return function not in program.workflows if depth else not isinstance(function, ast.AsyncFunctionDef)
        case ast.Call():
            return _may_await_argument(program, use)
        case ast.Attribute():
            return not program.addition_at(node) if depth else use.attr in ("send", "close", "__await__")
        case ast.Assign(targets):
            return bool(depth) or not all(isinstance(target, ast.Tuple | ast.List) for target in targets)
        case ast.Subscript() | ast.For() | ast.comprehension() | ast.Starred() | ast.Match():
            return bool(depth) and not program.addition_at(node)
    return isinstance(use, ast.Lambda | ast.Yield | ast.YieldFrom | ast.AnnAssign | ast.AugAssign | ast.arguments)


def _may_await_argument(program: Program, call: ast.Call) -> bool:
    if name := program.method_name(call):
        return name in ("parallel", "pipeline")
    dotted = program.dotted(call.func)
    is_on_text = isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Constant)
    return not (is_on_text or dotted in _READERS or ("." in dotted and dotted.partition(".")[0] in _PLAIN_MODULES))


def _unawaited_ancestors(program: Program, node: ast.AST) -> Iterator[ast.AST]:
    for outer in program.ancestors(node):
        if isinstance(outer, ast.Await | ast.stmt | ast.Lambda):
            return
        yield outer


def _starts_tasks(program: Program, call: ast.Call) -> bool:
    module, _, name = program.dotted(call.func).rpartition(".")
    on_a_group_or_loop = isinstance(call.func, ast.Attribute) and call.func.attr == "create_task"
    return on_a_group_or_loop or (module == "asyncio" and name in _STARTERS)
