"""Adds a delay to each sync, and to each open or listing in the project, in any Python that has this on its path."""

import os
import sys
import time
from pathlib import Path

_PROJECT, _SECONDS = os.environ["SLOW_FOLDER"], float(os.environ["SLOW_SECONDS"])
_sync = os.fsync


def _slow_sync(descriptor: int) -> None:
    time.sleep(_SECONDS)
    _sync(descriptor)


def _slow_open(event: str, arguments: tuple) -> None:
    if event not in {"open", "os.listdir", "os.scandir"} or isinstance(arguments[0], int):
        return
    if Path(os.fsdecode(arguments[0] or ".")).absolute().is_relative_to(_PROJECT):
        time.sleep(_SECONDS)


os.fsync = os.fdatasync = _slow_sync
sys.addaudithook(_slow_open)
Path(os.environ["SLOW_WITNESSES"], str(os.getpid())).touch()
