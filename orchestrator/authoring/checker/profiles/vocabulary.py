"""The names that a profile may use, call and change."""

import ast
import builtins
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.checker.profiles.allowances import Allowances
from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.run_api import CALLS, run_members
from orchestrator.authoring.source.scopes import ADDING_METHODS, Definition, keyword, positional_parameters

_CHANGING_METHODS = (*ADDING_METHODS, "pop", "reverse", "sort")
_FINE_AS_VARIABLES = frozenset({"round"})


def find(program: Program, allowed: Allowances) -> Iterator[Finding]:
    yield from _names(program, allowed)
    yield from _uses_of_run(program, allowed)
    yield from _rebindings(program, allowed)
    yield from _shared_state(program)
    for call in program.all(ast.Call):
        if not _is_allowed_call(program, call, allowed):
            message = f"The {allowed.name} profile can't call {program.text_of(call.func)}."
            remedy = "Leave that work to an agent" + ("." if allowed.computes else ", or use the dataflow profile.")
            yield Finding("forbidden-call", call.func, message, remedy)


def _names(program: Program, allowed: Allowances) -> Iterator[Finding]:
    for name in program.all(ast.Name):
        if not program.variable(name) and name.id not in allowed.builtins:
            if hasattr(builtins, name.id):
                message = f"The {allowed.name} profile doesn't have {name.id}."
                yield Finding("forbidden-name", name, message, f"It has: {', '.join(sorted(allowed.builtins))}.")
            else:
                yield Finding("forbidden-name", name, f"{name.id} is not defined.", "Define it, or import it by name.")
    for node in program.all(ast.Attribute):
        module_member = program.dotted(node) if program.variable(node.value) else ""
        if node.attr.startswith("_") or (module_member and module_member not in allowed.imports):
            yield Finding("forbidden-name", node, f"The {allowed.name} profile can't use {node.attr}.", "Take it out.")


def _is_allowed_call(program: Program, call: ast.Call, allowed: Allowances) -> bool:
    if call in program.run_calls or program.method(call) or program.dotted(call.func) in allowed.imports:
        return True
    if isinstance(call.func, ast.Attribute):
        on_time = program.method_name(program.value_of(call.func.value)) == "now"
        return call.func.attr in (("isoformat", "strftime") if on_time else allowed.methods)
    is_builtin = isinstance(call.func, ast.Name) and not program.variable(call.func)  # judged as a name
    return is_builtin or isinstance(program.value_of(call.func), Definition | ast.Lambda | ast.ClassDef)


def _uses_of_run(program: Program, allowed: Allowances) -> Iterator[Finding]:
    for run in program.runs:
        use = program.parent[run]
        if not isinstance(use, ast.Attribute) or (run_members().get(use.attr) and not _is_called(program, use)):
            message = "A profile doesn't let run, or one of its methods, go by another name."
            yield Finding("rebound-name", run, message, "Write run.METHOD(...) in each place.")
        elif use.attr in run_members() and use.attr not in allowed.run_members:
            remedy = f"It has: {', '.join(sorted(allowed.run_members))}."
            yield Finding("forbidden-method", use, f"The {allowed.name} profile has no run.{use.attr}.", remedy)
    for call, name in program.run_calls.items():
        label = keyword(call, "label") if allowed.literal_labels and name in CALLS else None
        if label and not isinstance(label, ast.Constant):
            remedy = "Write it as a string. Keys tell branches apart, and title= may be computed."
            yield Finding("computed-label", label, f"The {allowed.name} profile needs literal labels.", remedy)


def _is_called(program: Program, node: ast.AST) -> bool:
    use = program.parent[node]
    return isinstance(use, ast.Call) and use.func is node


def _rebindings(program: Program, allowed: Allowances) -> Iterator[Finding]:
    """Builtins, the top of the file, functions and `run` each mean one thing everywhere."""
    runs = [program.variable(p) for function in program.workflows for p in positional_parameters(function)[:1]]
    top = [v for v in program.variables.values() if v.scope is program.tree and v.stores[0] not in program.workflows]
    fixed = {variable.name: variable for variable in (*top, *runs) if variable}
    for variable in program.variables.values():
        if isinstance(variable.scope, ast.ClassDef):
            continue
        if variable.name in allowed.builtins - _FINE_AS_VARIABLES or fixed.get(variable.name, variable) is not variable:
            again = variable.stores
        elif variable.name in fixed or any(isinstance(store, Definition) for store in variable.stores):
            again = variable.stores[1:]
        else:
            continue
        for store in again[:1]:
            yield Finding("rebound-name", store, f"{variable.name} already means something else.", "Rename this one.")


def _shared_state(program: Program) -> Iterator[Finding]:
    """What branches change in common depends on which ends first, and so differs on a resume."""
    changes: list[ast.AST] = [*program.all(ast.Global), *program.all(ast.Nonlocal)]
    parts: list[ast.Attribute | ast.Subscript] = [*program.all(ast.Attribute), *program.all(ast.Subscript)]
    for node in parts:
        is_method = isinstance(node, ast.Attribute) and node.attr in _CHANGING_METHODS and _is_called(program, node)
        if (is_method or isinstance(node.ctx, ast.Store)) and not _is_own(program, node):
            changes.append(node)
    for change in changes:
        message = "This changes something that its function doesn't own."
        yield Finding("shared-state", change, message, "Return the value: a group gives them back in order.")


def _is_own(program: Program, part: ast.AST) -> bool:
    whole = part
    while isinstance(whole, ast.Attribute | ast.Subscript):
        whole = whole.value
    variable = program.variable(whole)
    if variable is None:
        return True
    store = variable.stores[0]
    return not isinstance(store, ast.arg) and program.function_around(store) is program.function_around(part)
