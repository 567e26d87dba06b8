"""The statements that a profile allows, and where."""

import ast
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.checker.profiles.allowances import Allowances
from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.run_api import GROUPS
from orchestrator.authoring.source.scopes import Definition, Function, keyword

_NEVER: dict[type[ast.AST], tuple[str, str]] = {
    ast.With: ("`with`", "Leave files and locks to an agent with tools."),
    ast.AsyncWith: ("`async with`", "Use concurrency= on a group, or timeout= on a call."),
    ast.AsyncFor: ("`async for`", "Use run.pipeline."),
    ast.TryStar: ("`except*`", 'Use on_failure="collect".'),
    ast.Delete: ("`del`", "Take it out."),
    ast.Assert: ("`assert`", 'Return {"ok": False, "reason": ...} instead.'),
    ast.Yield: ("`yield`", "Return a list."),
    ast.YieldFrom: ("`yield from`", "Return a list."),
}


def find(program: Program, allowed: Allowances) -> Iterator[Finding]:
    yield from _imports(program, allowed)
    for node, what, remedy in (*_top_level(program), *_statements(program, allowed), *_functions(program, allowed)):
        yield Finding("forbidden-syntax", node, f"The {allowed.name} profile doesn't allow {what}.", remedy)
    if allowed.computes:
        yield from _untraceable_calls(program)


def _imports(program: Program, allowed: Allowances) -> Iterator[Finding]:
    for alias in program.all(ast.alias):
        statement, name = program.parent[alias], alias.name
        if isinstance(statement, ast.ImportFrom):
            name = f"{'.' * statement.level}{f'{statement.module}.' if statement.module else ''}{name}"
        if name not in allowed.imports or program.parent[statement] is not program.tree:
            near = sorted(known for known in allowed.imports if known.partition(".")[0] == name.partition(".")[0])
            remedy = f"Import by name, at the top: {', '.join(near)}." if near else "Leave that work to an agent."
            yield Finding("forbidden-import", alias, f"The {allowed.name} profile can't import {name} here.", remedy)


def _top_level(program: Program) -> Iterator[tuple[ast.AST, str, str]]:
    for statement in program.tree.body:
        match statement:
            case ast.Assign([ast.Name()], value) | ast.AnnAssign(ast.Name(), _, ast.expr() as value):
                if any(isinstance(node, ast.Call | ast.Lambda | ast.comprehension) for node in ast.walk(value)):
                    yield value, "a computed constant", "Write it as a literal."
            case ast.Import() | ast.ImportFrom() | ast.ClassDef() | ast.Expr(ast.Constant()):
                pass
            case _ if not isinstance(statement, Definition):
                yield statement, "code that runs on import", "Move it into the workflow."


def _statements(program: Program, allowed: Allowances) -> Iterator[tuple[ast.AST, str, str]]:
    for node in program.all(*_NEVER):
        yield node, *_NEVER[type(node)]
    for node in program.all(ast.ClassDef):
        if not _is_plain_model(program, node):
            yield node, "this class", "A class is a pydantic BaseModel at the top of the file, with only fields."
    for attempt in program.all(ast.Try):
        is_pure = allowed.computes and not any(isinstance(n, ast.Await) or n in program.runs for n in ast.walk(attempt))
        only_declines = not attempt.finalbody and all(
            handler.type and program.dotted(handler.type) == "orchestrator.Declined" for handler in attempt.handlers
        )
        if not (is_pure or only_declines):
            yield attempt, "this `try`, which could hide a failure", 'Use run.try_agent, or on_failure="collect".'
    for node in () if allowed.computes else program.all(ast.Raise):
        yield node, "`raise`", 'Return {"ok": False, "reason": ...} instead.'


def _is_plain_model(program: Program, node: ast.ClassDef) -> bool:
    is_model = bool(node.bases) and all(
        program.dotted(base) == "pydantic.BaseModel" or isinstance(program.value_of(base), ast.ClassDef)
        for base in node.bases
    )
    has_only_fields = all(isinstance(part, ast.AnnAssign | ast.Assign | ast.Expr | ast.Pass) for part in node.body)
    return is_model and has_only_fields and not node.decorator_list and program.parent[node] is program.tree


def _functions(program: Program, allowed: Allowances) -> Iterator[tuple[ast.AST, str, str]]:
    for function in program.functions:
        if function.args.vararg or function.args.kwarg:
            yield function, "*args or **kwargs", "Name each parameter."
        if isinstance(function, ast.Lambda):
            continue
        for decorator in function.decorator_list:
            if decorator is not program.workflows.get(function):
                yield decorator, "decorators", "Take it out."
        if function in program.workflows:
            continue
        if isinstance(function, ast.AsyncFunctionDef):
            if not program.function_around(function):
                yield function, "async helpers", "Define a stage or a branch inside the workflow."
        elif not allowed.computes:
            yield function, "helpers", "Write it in place, or use the dataflow profile."
        elif any(node in program.runs for node in ast.walk(function)):
            yield function, "a helper that uses run", "Make it an async function inside the workflow."
    for call in program.all(ast.Call):
        spread = [given for given in call.keywords if given.arg is None]
        for node in (*spread, *(given for given in call.args if isinstance(given, ast.Starred))):
            yield node, "spread arguments", "Write each argument out."


def _untraceable_calls(program: Program) -> Iterator[Finding]:
    """Where data decides the work, each call must stay beside its `await`, and each branch needs a name."""
    for call, name in program.run_calls.items():
        method, use = program.method(call), program.parent[call]
        is_branch = isinstance(use, ast.List | ast.Tuple | ast.ListComp | ast.GeneratorExp) and (
            program.method_name(program.parent[use]) in GROUPS
        )
        if method and method.is_async and not (is_branch or isinstance(use, ast.Await | ast.Return | Function)):
            remedy = "Await it here, or write it inside run.parallel([...])."
            yield Finding(
                "stored-call", call, "The dataflow profile doesn't allow a call to be kept for later.", remedy
            )
        branches = program.argument(call, "branches") if name == "parallel" else None
        is_literal = isinstance(branches, ast.List | ast.Tuple) and not any(
            isinstance(branch, ast.Starred) for branch in branches.elts
        )
        if branches and not is_literal and not keyword(call, "keys"):
            message = "These branches come from data, and are known only by their position."
            yield Finding("missing-keys", call, message, "Give keys=, or use run.pipeline.")
