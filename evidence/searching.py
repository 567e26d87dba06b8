"""A few records out of a long log, without decoding the rest."""

import mmap
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Damaged
from evidence.logs import read_spans


def records_with(path: Path, shape: Any, field: str, values: Collection[str], length: int | None = None) -> list[Any]:
    return read_spans(path, shape, spans_with(path, field, values, length))


def spans_with(path: Path, field: str, values: Collection[str], length: int | None = None) -> list[tuple[int, int]]:
    """In the log's order. The field may be at any depth, in a model's answer too, so the caller checks each record.

    Damage to other lines goes unnoticed. That suits a report, and never a decision.
    """
    needles = [msgspec.json.encode({field: value})[1:-1] for value in values]
    try:
        with path.open("rb") as log:
            size = os.fstat(log.fileno()).st_size
            if not size:
                return []
            with mmap.mmap(log.fileno(), size, access=mmap.ACCESS_READ) as data:
                end = size if length is None else min(size, length)
                return sorted({span for needle in needles for span in _lines_with(data, needle, end)})
    except OSError as error:
        raise Damaged(path, error.strerror or str(error)) from None


def _lines_with(data: mmap.mmap, needle: bytes, end: int) -> list[tuple[int, int]]:
    spans, position = [], 0
    while (found := data.find(needle, position, end)) >= 0 and (position := data.find(b"\n", found, end) + 1):
        start = data.rfind(b"\n", 0, found) + 1
        spans.append((start, position - start))
    return spans
