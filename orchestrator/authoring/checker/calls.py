"""Each use of `run` names a real method, with arguments that the engine will take and a label of its own."""

import ast
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, get_args

from evidence.errors import suggestion
from evidence.work import Effort, Tools
from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.run_api import CALLS, GROUPS, Method, run_members
from orchestrator.authoring.source.scopes import UNKNOWN, keyword
from orchestrator.engine import checks
from orchestrator.engine.errors import WorkflowError

# The engine's own checks, applied early to arguments that are constants.
_VALUE_CHECKS: dict[str, Callable[[Any], object]] = {
    "label": checks.label,
    "argv": checks.argv,
    "choice": checks.choices,
    "queue": checks.queue,
    "prompt": partial(checks.text, "The prompt", may_be_blank=False),
    "items": partial(checks.as_list, "The list of items"),
    "tools": partial(checks.one_of, "tools", allowed=get_args(Tools)),
    "effort": partial(checks.one_of, "effort", allowed=get_args(Effort)),
    "on_failure": partial(checks.one_of, "on_failure", allowed=("raise", "collect")),
    "timeout": partial(checks.seconds, "timeout"),
    "concurrency": partial(checks.count, "concurrency"),
    "max_turns": partial(checks.count, "max_turns"),
    "max_tool_calls": partial(checks.count, "max_tool_calls", least=0),
    "retries": partial(checks.count, "retries", least=0),
}


def find(program: Program) -> Iterator[Finding]:
    for run in program.runs:
        use = program.parent[run]
        if isinstance(use, ast.Attribute) and use.attr not in run_members() and not use.attr.startswith("_"):
            yield Finding("unknown-method", use, f"Run has no {use.attr!r}.", _advice(use.attr, run_members()))
    for call, name in program.run_calls.items():
        if method := program.method(call):
            yield from _misfits(program, call, name, method)
        elif name in run_members():
            yield Finding("bad-argument", call, f"{name} is not a method.", "Leave out the parentheses.")
    yield from _duplicate_labels(program)


def unknown_options(of: str, call: ast.Call, known: Collection[str]) -> Iterator[Finding]:
    for given in call.keywords:
        if given.arg and given.arg not in known:
            yield Finding("unknown-option", given, f"{of} has no option {given.arg!r}.", _advice(given.arg, known))


def _advice(name: str, known: Collection[str]) -> str:
    return suggestion(name, known, f"There are: {', '.join(sorted(known)) or 'none'}.")


def _misfits(program: Program, call: ast.Call, name: str, method: Method) -> Iterator[Finding]:
    if method.keywords is not None:
        yield from unknown_options(name, call, method.keywords)
    if not any(isinstance(argument, ast.Starred) for argument in call.args):
        if not method.takes_more_positional:
            for extra in call.args[len(method.positional) :][:1]:
                remedy = "Put the branches in one list." if name == "parallel" else "Give options by name."
                yield Finding("bad-argument", extra, f"{name} takes no further positional argument.", remedy)
        if all(given.arg for given in call.keywords):
            yield from _missing(program, call, name, method)
    if name in (*CALLS, *GROUPS, "fusion"):
        yield from _bad_values(program, call)
    if name == "parallel" and call.args:
        yield from _awaited_branches(program, call.args[0])


def _missing(program: Program, call: ast.Call, name: str, method: Method) -> Iterator[Finding]:
    for parameter in method.required:
        if program.argument(call, parameter):
            continue
        if parameter == "label":
            remedy = 'Add label="...": a resume finds the answer by it.'
            yield Finding("missing-label", call, f"This call of {name} has no label.", remedy)
        else:
            yield Finding("bad-argument", call, f"{name} needs {parameter}.", "Give it.")


def _bad_values(program: Program, call: ast.Call) -> Iterator[Finding]:
    for option, check in _VALUE_CHECKS.items():
        node = program.argument(call, option)
        value = set() if isinstance(node, ast.Set | ast.SetComp) else program.constant(node)
        if node and value is not UNKNOWN and (value is not None or option == "label"):
            try:
                check(value)
            except WorkflowError as error:
                problem, _, remedy = str(error).partition(". ")
                yield Finding("bad-argument", node, f"{problem.rstrip('.')}.", remedy or "Correct it.")
    output = keyword(call, "output")
    if isinstance(program.constant(keyword(call, "choice")), list) and output and program.constant(output) is not None:
        yield Finding("bad-argument", call, "This call has both choice and output.", "Give one of them.")


def _awaited_branches(program: Program, given: ast.expr) -> Iterator[Finding]:
    listed = program.value_of(given)
    branches = [listed.elt] if isinstance(listed, ast.ListComp) else getattr(listed, "elts", [])
    for branch in branches:
        if isinstance(branch, ast.Await) and program.method_name(branch.value):
            message = "This branch is awaited before parallel gets it, so it is paid for and then refused."
            yield Finding("needless-await", branch, message, "Leave out the `await`.")


def _duplicate_labels(program: Program) -> Iterator[Finding]:
    first_lines: dict[str, int] = {}
    for call, name in program.run_calls.items():
        node = keyword(call, "label") if name in (*CALLS, "fusion") else None
        if node and isinstance(label := program.constant(node), str):
            if label in first_lines:
                message = f"The label {label!r} is also on line {first_lines[label]}."
                remedy = "Give each place its own, so that neither can be handed the other's recorded answer."
                yield Finding("duplicate-label", node, message, remedy)
            first_lines.setdefault(label, node.lineno)
