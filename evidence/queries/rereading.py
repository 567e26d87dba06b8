"""Remembering where records are, in place of keeping them, and reading them again one at a time."""

import os
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Damaged
from evidence.logs import Tail

_MOST_OPEN = 32


def with_spans(path: Path, shape: Any, length: int | None = None) -> Iterator[tuple[Any, int, int]]:
    """A log's records, each with its offset and length."""
    tail, start = Tail(path, shape), 0
    for record in tail.read(length):
        yield record, start, tail.offset - start
        start = tail.offset


class Places:
    """A log, an offset and a length for each number, in 24 bytes."""

    def __init__(self, size: int) -> None:
        self.logs: list[Path | None] = [None] * size
        self._offsets, self._lengths = array("Q", [0]) * size, array("Q", [0]) * size

    def get(self, number: int) -> tuple[Path | None, int, int]:
        return self.logs[number], self._offsets[number], self._lengths[number]

    def put(self, number: int, log: Path | None, offset: int, length: int) -> None:
        self.logs[number], self._offsets[number], self._lengths[number] = log, offset, length

    def add(self, log: Path, offset: int, length: int) -> int:
        self.logs.append(log)
        self._offsets.append(offset)
        self._lengths.append(length)
        return len(self.logs) - 1


class Rereader:
    """For records whose checksums were checked when their places were noted. It keeps a few logs open."""

    def __init__(self) -> None:
        self._descriptors: dict[Path, int] = {}

    def read(self, shape: Any, log: Path | None, offset: int, length: int) -> Any:
        if log is None:
            return None
        try:
            if (descriptor := self._descriptors.get(log)) is None:
                if len(self._descriptors) >= _MOST_OPEN:
                    self.close()
                descriptor = self._descriptors[log] = os.open(log, os.O_RDONLY)
            return msgspec.json.decode(os.pread(descriptor, length, offset), type=shape)
        except (OSError, ValueError):
            raise Damaged(log, "it was changed or removed while it was being read") from None

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
