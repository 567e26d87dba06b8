"""A long list, a page at a time."""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Page(Struct, Generic[T]):
    rows: list[T]
    total: int
    number: int  # from 0
    size: int


def page_of(rows: Sequence[T], number: int, size: int) -> Page[T]:
    """A number past the end gives the last page, since a list may shrink while someone reads it."""
    number = max(min(number, math.ceil(len(rows) / size) - 1), 0)
    return Page(list(rows[number * size : (number + 1) * size]), len(rows), number, size)
