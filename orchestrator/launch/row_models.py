"""Finds `run.items(Model)` in a workflow's source, so that an invalid row is refused before the run begins."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evidence.errors import Refused
from evidence.items import ItemList
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.rows import validate_rows
from orchestrator.engine.workflow import Loaded
from orchestrator.launch.found import Found

# What stands inside these may never run, or its error may be caught.
_CONDITIONAL = (ast.If, ast.IfExp, ast.BoolOp, ast.Match, ast.Try, ast.TryStar, ast.AsyncFunctionDef, ast.FunctionDef)


def check_rows(loaded: Loaded, items: ItemList, found: Found) -> None:
    """Against each model that the workflow's function plainly gives to `run.items`."""
    for model in _row_models(loaded):
        try:
            validate_rows(items, model, found.where)
        except WorkflowError as error:
            raise Refused("bad-items", str(error)) from None
        except Exception:  # a validator's own bug: the run reports it, with its traceback
            return


def _row_models(loaded: Loaded) -> set[Any]:
    function = loaded.workflow.function
    names: set[str] = set()
    with suppress(SyntaxError, StopIteration):  # a function's source, taken out of its file, may not parse
        for node in ast.parse(next(iter(loaded.sources.values()))).body:
            if isinstance(node, ast.AsyncFunctionDef) and node.name == function.__name__:
                names.update(_given_to_items(node))
    named = (function.__globals__.get(name) for name in names if name in function.__code__.co_names)
    return {model for model in named if isinstance(model, type)}


def _given_to_items(parent: ast.AST) -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "items":
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            yield from (argument.id for argument in arguments if isinstance(argument, ast.Name))
        if not isinstance(node, _CONDITIONAL):
            yield from _given_to_items(node)
