"""A small value that a project's runs change in turn. It is a hint and no evidence: if it is lost, it starts anew."""

import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from evidence.files import exists_now, make_folder, writing

T = TypeVar("T")

_FROZEN_SECONDS = 2.0


class Board(Generic[T]):
    def __init__(self, path: Path, shape: type[T]) -> None:
        self._path = path
        self._shape = shape
        self._busy_since: float | None = None

    def exists(self) -> bool:
        return exists_now(self._path)

    def edit(self, change: Callable[[T], object]) -> bool:
        """False, with nothing done, while another run has it."""
        make_folder(self._path.parent)
        with writing(self._path), os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._busy_since = self._busy_since or time.monotonic()
                if time.monotonic() - self._busy_since > _FROZEN_SECONDS:
                    self._path.unlink(missing_ok=True)
                return False
            self._busy_since = None
            stored = file.read()
            try:
                value = msgspec.json.decode(stored, type=self._shape)
            except ValueError:
                value = self._shape()
            change(value)
            file.seek(0)
            file.write(msgspec.json.encode(value).ljust(len(stored)))  # truncating makes some filesystems flush
        return True
