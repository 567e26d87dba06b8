"""A few records out of a long log, without decoding the rest.

Damage to other lines goes unnoticed, so this suits a report or a first look, and never the reading of a past.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Damaged
from evidence.logs import read_spans

_BLOCK_BYTES = 2**20


def blocks_of(path: Path) -> Iterator[bytes]:
    """A file's bytes, in pieces that split no line."""
    try:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                yield (block := block + file.readline())
                if not block.endswith(b"\n"):  # its writer is in the middle of this line
                    return
    except OSError as error:
        raise Damaged(path, error.strerror or str(error)) from None


def records_with(path: Path, shape: Any, field: str, values: Collection[str], length: int | None = None) -> list[Any]:
    return read_spans(path, shape, spans_with(path, field, values, length))


def spans_with(path: Path, field: str, values: Collection[str], length: int | None = None) -> list[tuple[int, int]]:
    """In the log's order. The field may be at any depth, in a model's answer too, so the caller checks each record."""
    needles = [msgspec.json.encode({field: value})[1:-1] for value in values]
    spans, offset = set(), 0
    for block in blocks_of(path) if needles else ():
        spans.update({(offset + start, size) for needle in needles for start, size in _lines_with(block, needle)})
        offset += len(block)
    return sorted(span for span in spans if length is None or sum(span) <= length)


def _lines_with(data: bytes, needle: bytes) -> Iterator[tuple[int, int]]:
    position = 0
    while (found := data.find(needle, position)) >= 0 and (position := data.find(b"\n", found) + 1):
        start = data.rfind(b"\n", 0, found) + 1
        yield start, position - start
