"""Item files that are text: lines, JSON and JSON lines. Each reader takes UTF-8."""

import io
import re
from typing import Any

import msgspec

from evidence.errors import Refused
from orchestrator.launch.found import Found, check_count

MOST_NESTING = 100


def lines(name: str, data: bytes) -> Found:
    # Not splitlines(), which also splits at form feeds and at Unicode's separators.
    found = Found(name, unit="line")
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1):
        if line.strip():
            found.values.append(line.removesuffix("\n"))
            found.numbers.append(number)
            check_count(len(found.values), name)
    return found


def json_lines(name: str, data: bytes) -> Found:
    found = lines(name, data)
    for index, line in enumerate(found.values):
        try:
            found.values[index] = msgspec.json.decode(line)
        except (ValueError, RecursionError) as error:
            problem = _json_problem(error)
            remedy = "Put one JSON value on each line, or add --items-format json if the file is one list"
            raise Refused("bad-items", f"{found.where(index)}: {problem}. {remedy}.") from None
    check_nesting(found)
    return found


def json_list(name: str, data: bytes) -> Found:
    try:
        document = msgspec.json.decode(data) if data and not data.isspace() else []
    except (ValueError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        where = f"{name}, line {data.count(10, 0, int(offset[1])) + 1}" if offset else name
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
