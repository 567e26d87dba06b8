"""Item files that are text: lines, JSON, JSON lines and delimited tables."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from evidence.errors import Refused
from orchestrator.launch.tables import Found, check_count
from orchestrator.launch.text_files import MOST_BYTES

MOST_NESTING = 100

_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_CHARACTERS = 20_000
_QUOTED = re.compile(r'(?:"[^"]*(?:"|$))+')
_EXCELS_DECLARATION = re.compile(r"sep=([,;\t|])(\r\n|\r|\n)")


def lines(name: str, text: str) -> Found:
    # Not splitlines(), which also splits at form feeds and at Unicode's separators.
    found = Found(name, unit="line", numbers=(numbers := []))
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            found.values.append(line.removesuffix("\n"))
            numbers.append(number)
            check_count(len(numbers), name)
    return found


def json_lines(name: str, text: str) -> Found:
    found = lines(name, text)
    for index, line in enumerate(found.values):
        try:
            found.values[index] = msgspec.json.decode(line)
        except (ValueError, RecursionError) as error:
            problem = _json_problem(error)
            remedy = "Put one JSON value on each line, or add --items-format json if the file is one list"
            raise Refused("bad-items", f"{found.where(index)}: {problem}. {remedy}.") from None
    check_nesting(found)
    return found


def json_list(name: str, text: str) -> Found:
    try:
        document = msgspec.json.decode(text) if text.strip() else []
    except (ValueError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        where = f"{name}, line {text.encode()[: int(offset[1])].count(10) + 1}" if offset else name
        remedy = "Correct it, or add --items-format jsonl if each line is a value"
        raise Refused("bad-items", f"{where}: {_json_problem(error)}. {remedy}.") from None
    if isinstance(document, dict) and len(document) == 1:  # as in {"tickets": [...]}
        [document] = document.values()
    if not isinstance(document, list):
        raise Refused(
            "bad-items", f"{name} is not a list. Give the items as [...], or as an object with only that list."
        )
    found = Found(name, document)
    check_nesting(found)
    return found


def _json_problem(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"it is nested over {MOST_NESTING} levels deep"
    return re.sub(r" \(byte \d+\)", "", str(error))


def check_nesting(found: Found) -> None:
    for index, value in enumerate(found.values):
        level: list[Any] = [value] if isinstance(value, dict | list) else []
        for _ in range(MOST_NESTING):
            if not level:
                break
            members = (member for outer in level for member in (outer.values() if isinstance(outer, dict) else outer))
            level = [member for member in members if isinstance(member, (dict, list))]
        if level:
            raise Refused("too-large", f"{found.where(index)} is nested over {MOST_NESTING} levels deep. Flatten it.")


def delimited(name: str, text: str, given: str | None, usual: str) -> Iterator[list[str]]:
    """`usual` is the delimiter that the file's name suggests."""
    if declared := _EXCELS_DECLARATION.match(text):
        text, given = text[declared.end() :], given or declared[1]
    delimiter = given or _find_delimiter(text, usual)
    first_line = text[:_SAMPLE_CHARACTERS].partition("\n")[0]
    spaced = first_line.count(delimiter) == first_line.count(f"{delimiter} ") > 0  # typed as "id, body"
    csv.field_size_limit(MOST_BYTES)
    rows_read = 0
    try:
        for cells in csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=spaced, strict=True
        ):
            rows_read += 1
            yield cells
    except csv.Error as error:
        raise Refused(
            "bad-items",
            f"{name}, row {rows_read + 1} has a quote that is never closed, or text after one that is ({error}). "
            'Put quotes around the whole cell, and write each quote inside it as "".',
        ) from None


def _find_delimiter(text: str, usual: str) -> str:
    from clevercsv import Detector

    # Quoted cells are left out of the sample: the commas, lines and tables of prose would outvote the header.
    dialect = Detector().detect(_QUOTED.sub("x", text[:_SAMPLE_CHARACTERS]), delimiters=_DELIMITERS)
    # A table of one column has no delimiter, and decoded text never holds a NUL.
    return usual if dialect is None else dialect.delimiter or "\0"
