"""The options that say what a run's items are."""

import os
import re
from collections.abc import Iterable
from typing import Any, TypedDict

from evidence.errors import Refused
from orchestrator.engine.caps import flag_of

ITEM_FORMATS = ("lines", "jsonl", "json", "csv", "tsv", "xlsx")

_TABLES = ("csv", "tsv", "xlsx")
_FORMATS_OF_OPTIONS = {"sheet": ("xlsx",), "header_row": _TABLES, "skip_rows": _TABLES, "delimiter": ("csv", "tsv")}
FILE_OPTIONS = ("items_format", *_FORMATS_OF_OPTIONS)  # how to read the file


class ItemOptions(TypedDict, total=False):
    items: str | os.PathLike[str] | Iterable[Any] | None  # a file, "-" for standard input, or the items themselves
    glob: str | None
    key: str | None
    items_format: str | None
    sheet: str | None
    header_row: int | None
    skip_rows: str | int | None  # as in "2,41-43"
    delimiter: str | None
    sample: int | None
    all: bool


def check_item_options(given: ItemOptions) -> None:
    values: dict[str, Any] = dict(given)
    for first, second in (("items", "glob"), ("sample", "all")):
        if values.get(first) is not None and values.get(second) not in (None, False):
            raise Refused("bad-option", f"Give only one of --{first} and --{second}.")
    for name, least in (("sample", 1), ("header_row", 0)):
        if (number := values.get(name)) is not None and (type(number) is not int or number < least):
            raise Refused("bad-option", f"{flag_of(name)} must be a whole number of at least {least}, not {number!r}.")
    for name in ("items", "key", "glob"):
        if values.get(name) == "":
            raise Refused("bad-option", f"--{name} is empty. Give it a value, or leave it out.")
    if given.get("items_format") not in (None, *ITEM_FORMATS):
        raise Refused("bad-option", f"--items-format must be one of: {', '.join(ITEM_FORMATS)}.")
    for name in FILE_OPTIONS:
        if values.get(name) is not None and not isinstance(given.get("items"), str | os.PathLike):
            raise Refused("bad-option", f"{flag_of(name)} says how to read a file. Add --items FILE.")


def check_fit_to_format(given: ItemOptions, kind: str, name: str) -> None:
    for option, kinds in _FORMATS_OF_OPTIONS.items():
        if given.get(option) is not None and kind not in kinds:
            problem = f"{flag_of(option)} is for {' or '.join(kinds)}, and {name} is read as {kind}"
            raise Refused("bad-option", f"{problem}. Leave it out, or name the format with --items-format.")


def skipped_ranges(given: ItemOptions) -> list[range]:
    parts = str(given.get("skip_rows") or 0).split(",")
    spans = [re.fullmatch(r" *(\d{1,9})(?:-(\d{1,9}))? *", part) for part in parts]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0) for span in spans]
    if not all(ranges):
        raise Refused("bad-option", "--skip-rows takes the numbers of rows, as in 2,41-43, or 0 for none.")
    return [span for span in ranges if span.stop > 1]
