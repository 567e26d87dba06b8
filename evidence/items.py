"""A run's items as items.json stores them, and the lines of endings.ndjson, which say how each item ended."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal
from unicodedata import normalize

import msgspec

from evidence.records import Usage
from evidence.shapes import Line, Shape


class ItemList(Shape):
    """All that decides which branches the items make. So a resume sees any change to it in one digest."""

    values: list[Any]
    key: str | None = None  # the column that names each row
    digests: list[str] | None = None  # for files, one each
    sample: int | None = None  # the workflow gets only the first so many

    @property
    def in_use(self) -> list[Any]:
        return self.values[: self.sample]

    def encode(self) -> bytes:
        return msgspec.json.encode(self.values if self == ItemList(self.values) else self)

    @classmethod
    def decode(cls, data: bytes) -> "ItemList":
        stored: list[Any] | ItemList = msgspec.json.decode(data, type=list[Any] | ItemList)
        return cls(stored) if isinstance(stored, list) else stored

    def columns(self) -> list[str]:
        """In the order that they first appear. An item that isn't a row has one column."""
        names: dict[str, Any] = {}
        for value in self.values:
            names.update(self.row(value))
        return list(names)

    def row(self, value: Any) -> dict[str, Any]:
        return value if isinstance(value, dict) else {"item" if self.digests is None else "path": value}


@lru_cache(4096)
def plain_name(column: str) -> str:
    """Columns match whatever their case, and a space equals an underscore."""
    return "_".join(normalize("NFC", column).casefold().replace("_", " ").split())


def find_column(columns: Iterable[Any], name: str) -> str | None:
    """The column spelled as `name` is, else the first that matches it."""
    if name in iter(columns):
        return name
    wanted = plain_name(name)
    return next((column for column in columns if isinstance(column, str) and plain_name(column) == wanted), None)


def cell(row: dict[str, Any], name: str) -> Any:
    """None if the row has no such column."""
    column = find_column(row, name)
    return None if column is None else row[column]


def key_of(row: dict[str, Any], column: str) -> str:
    return str(cell(row, column)).strip()


class ItemsEntered(Line, tag="entered"):
    """A group has taken these items, so any ending that they had is no longer their last."""

    items: list[int]


class ItemEnded(Line, tag="ended"):
    item: int  # its index in items.json
    status: Literal["completed", "failed", "unfinished"] = "completed"
    value: Any = None
    # Long answers are in replay.ndjson already. These name the execution that gave the value, or a field of it.
    answer: str | None = None
    field_answers: dict[str, str] | None = None
    cause: str | None = None
    message: str | None = None
    usage: Usage | None = None  # of its branch's calls, reused ones included


ItemRecord = ItemsEntered | ItemEnded
