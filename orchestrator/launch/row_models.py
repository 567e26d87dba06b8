"""Finds `run.items(Model)` in a workflow's source, so that an invalid row is refused before the run begins."""

from typing import Any

from evidence.errors import Refused
from evidence.items import ItemList
from orchestrator.authoring.plain_use import row_models_named
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.rows import validate_rows
from orchestrator.engine.workflow import Loaded
from orchestrator.launch.found import Found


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
    names = row_models_named(next(iter(loaded.sources.values()), b""), function.__name__)
    named = (function.__globals__.get(name) for name in names if name in function.__code__.co_names)
    return {model for model in named if isinstance(model, type)}
