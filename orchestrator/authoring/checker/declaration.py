"""The file has one workflow, declared as the loader wants it."""

import ast
from collections.abc import Iterator
from typing import get_args

from evidence.work import Tools
from orchestrator.authoring.checker.calls import unknown_options
from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.run_api import decorator_options
from orchestrator.authoring.source.scopes import UNKNOWN, positional_parameters
from orchestrator.engine.verdicts import Profile


def find(program: Program) -> Iterator[Finding]:
    if not program.workflow:
        remedy = "Mark one `async def name(run)` with @workflow, imported from orchestrator."
        yield Finding("no-workflow", program.tree, "The file has no workflow.", remedy)
    for function, decorator in program.workflows.items():
        if function is not program.workflow:
            yield Finding("bad-declaration", decorator, "This is a second workflow.", "Give it a file of its own.")
        given = function.args
        is_plain = len(positional_parameters(function)) in (1, 2) and not (
            given.vararg or given.kwarg or given.kwonlyargs
        )
        if not (isinstance(function, ast.AsyncFunctionDef) and is_plain):
            remedy = f"Write it as `async def {function.name}(run)`, or `(run, text)` to take input."
            yield Finding("bad-declaration", function, "A workflow can't be declared like this.", remedy)
        if isinstance(decorator, ast.Call):
            yield from unknown_options("@workflow", decorator, decorator_options())
            for argument in decorator.args:
                remedy = 'Name it, as in description="...".'
                yield Finding("bad-declaration", argument, "@workflow takes only keyword arguments.", remedy)
    yield from _bad_values(program)


def _bad_values(program: Program) -> Iterator[Finding]:
    for name, allowed in (("profile", get_args(Profile)), ("tools", get_args(Tools))):
        node = program.option(name)
        value = program.constant(node)
        # A profile is enforced before the file is imported, so it can't be computed.
        if node and value not in (None, *allowed) and (value is not UNKNOWN or name == "profile"):
            remedy = f"Write one of {', '.join(map(repr, allowed))}."
            yield Finding("bad-declaration", node, f"{name} can't be {program.text_of(node)}.", remedy)
    if (node := program.option("phases")) and program.declared("phases", str) is not None:
        yield Finding("bad-declaration", node, "phases is a string.", f"Give a list: [{program.text_of(node)}].")
