"""From a user's request to a finished run."""

import gc
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from evidence.documents import Result
from orchestrator.launch.options import LaunchOptions, Observer

if TYPE_CHECKING:
    from orchestrator.engine.dry_run import Plan

Target = str | os.PathLike[str] | Callable[..., Any] | None

# A run keeps millions of small objects, and the default thresholds would walk them again and again.
GC_THRESHOLDS = (50_000, 20, 100)


@overload
def launch(target: Target = None, *, dry_run: Literal[False] = False, **options: Unpack[LaunchOptions]) -> Result: ...
@overload
def launch(target: Target = None, *, dry_run: Literal[True], **options: Unpack[LaunchOptions]) -> "Plan": ...
def launch(target: Target = None, *, dry_run: bool = False, **options: Unpack[LaunchOptions]) -> "Result | Plan":
    """`fanfold run` for Python. The target may also be a function marked with @workflow.

    Returns what result.json holds, whatever the status, and raises Refused for bad input. The workflow runs on a
    loop and a thread of its own, so this also works where a loop is running, as in a notebook.
    """
    from orchestrator.launch import life, preparation

    thresholds = gc.get_threshold()
    gc.set_threshold(*GC_THRESHOLDS)
    try:
        prepared = preparation.prepare(target, options, dry_run=dry_run)
        return life.plan_dry_run(prepared) if dry_run else life.live(prepared, options.get("observer") or Observer())
    finally:
        if thresholds != GC_THRESHOLDS:  # else a run on another thread set them, and restores them
            gc.set_threshold(*thresholds)
