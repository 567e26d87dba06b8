"""The items of a run: read from a file, found by a pattern, given by a caller, or restored by a resume."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Refused
from evidence.items import ItemList, cell, find_column, key_of
from evidence.project import Project
from evidence.run_folder import RunFolder
from orchestrator.engine.rows import list_columns
from orchestrator.engine.values import to_json
from orchestrator.launch import delimited, item_formats
from orchestrator.launch.found import Found, check_count
from orchestrator.launch.item_options import ITEM_FORMATS, ItemOptions, check_fit_to_format, check_item_options
from orchestrator.launch.tables import table
from orchestrator.launch.text_files import as_utf8, read_bytes, read_stream

_READERS = {"lines": item_formats.lines, "jsonl": item_formats.json_lines, "json": item_formats.json_list}
_SUFFIXES = {"ndjson": "jsonl", "tab": "tsv", **dict.fromkeys(("xlsm", "xlsb", "xls", "ods"), "xlsx")}


def gather_items(project: Project, given: ItemOptions, resumes: RunFolder | None) -> tuple[ItemList, Found]:
    check_item_options(given)
    before = resumes.items() if resumes else ItemList([])
    source, pattern, digests = given.get("items"), given.get("glob"), None
    if source is not None:
        found = _read_file(os.fspath(source), given) if isinstance(source, str | os.PathLike) else _take(source)
    elif pattern is not None:
        from orchestrator.launch import globs

        found = globs.find_files(project, pattern)
        digests = [globs.file_digest(project.root / path) for path in found.values]
    else:
        found = Found("The stored items", before.values)
        if resumes and before.digests is not None:
            from orchestrator.launch import globs

            digests = globs.digests_now(project, before, resumes)
    check_count(len(found.values), found.name)
    items = ItemList(found.values, digests=digests)
    if key := given.get("key") or (before.key if _has_rows(items) else None):
        items.key = _key_column(items, found, key)
        if before.values and before.key is None:
            found.notes.append("--key gives the rows' branches new names, so their earlier answers may not be reused.")
    sample = None if given.get("all") else given.get("sample") or before.sample
    if given.get("sample") and not items.values:
        raise Refused("bad-option", "--sample takes the first of the items. Give --items FILE or --glob PATTERN.")
    items.sample = sample if sample and sample < len(items.values) else None
    return items, found


def _read_file(source: str, given: ItemOptions) -> Found:
    name = "Standard input" if source == "-" else source
    suffix = Path(source).suffix.lower().removeprefix(".")
    kind = given.get("items_format") or (suffix if suffix in ITEM_FORMATS else _SUFFIXES.get(suffix, "lines"))
    check_fit_to_format(given, kind, name)
    data = _standard_input() if source == "-" else read_bytes(Path(source))
    data = data if kind == "xlsx" else as_utf8(data, name)
    if kind == "xlsx":
        from orchestrator.launch.workbooks import read_workbook

        found = read_workbook(name, data, given)
    elif kind in _READERS:
        found = _READERS[kind](name, data)
    else:
        found = table(name, delimited.grid(name, data, given.get("delimiter"), given.get("header_row")), given)
    if not found.values:
        remedy = {"row": "Put a header first, then one on each row", "line": "Put one on each line"}
        raise Refused("no-items", f"{name} has no items. {remedy.get(found.unit, 'Add some')}.")
    return found


def _standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise Refused("no-items", "--items - reads standard input. Pipe the items in, or give a file.")
    return read_stream(sys.stdin.buffer, "Standard input")


def _take(given: Iterable[Any]) -> Found:
    try:
        found = Found("The list of items", msgspec.json.decode(to_json(list(given)), type=list[Any]))
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("bad-items", f"Items are stored with the run, so they must be JSON values. {error}") from None
    item_formats.check_nesting(found)
    return found


def _has_rows(items: ItemList) -> bool:
    return any(isinstance(value, dict) for value in items.values)


def _key_column(items: ItemList, found: Found, wanted: str) -> str:
    if not _has_rows(items):
        raise Refused("bad-option", "--key names a column. Give --items a table or JSON objects, or leave it out.")
    column = find_column(items.columns(), wanted)
    if column is None:
        columns = list_columns(items.columns())
        raise Refused("unknown-column", f"{found.name} has no column {wanted!r}. Give --key one of: {columns}.")
    first_seen: dict[str, int] = {}
    for index, value in enumerate(items.values):
        row = items.row(value)
        if type(cell(row, column)) not in (str, int, float) or not (key := key_of(row, column)):
            problem = f"has no text or number in {column}"
        elif first_seen.setdefault(key, index) != index:
            problem = f"has the {column} {key[:80]!r}, as {found.place(first_seen[key])} does"
        else:
            continue
        raise Refused("bad-key", f"{found.where(index)} {problem}. Give each its own, or choose another --key.")
    return column
