"""Showing an exception with the user's own frames, and none of Fanfold's."""

import asyncio
import importlib
import traceback
from pathlib import Path

import evidence
from evidence.errors import FanfoldError

_ORCHESTRATOR = Path(__file__).parents[1]
_HIDDEN = (
    *(f"{_ORCHESTRATOR / part}/" for part in ("engine", "authoring", "launch")),
    *(f"{Path(module.__file__ or '').parent}/" for module in (asyncio, importlib, evidence)),
    "<frozen ",
)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, FanfoldError) else f"{type(error).__name__}: {error}".removesuffix(": ")


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_HIDDEN)]


def user_traceback(error: BaseException) -> str:
    cause = error.__cause__
    before = f"{user_traceback(cause)}\n\nThat led to:\n" if cause is not None and cause is not error else ""
    return f"{before}{''.join(traceback.format_list(user_frames(error)))}{describe(error)}"
