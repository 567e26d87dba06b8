"""Which row of a table is its header. A wrong guess would lose an item, so a doubt is a refusal."""

import re
from collections import Counter

from evidence.errors import Refused
from orchestrator.launch.found import Found

MOST_TITLE_ROWS = 20
TYPICAL_ROWS = 200  # the first so many show what an item looks like
NUMBER = re.compile(r"[-+(]?([$€£¥] ?-?)?\d([\d.,' \xa0\u202f]{0,30})[$€£¥%)]?")

_MOST_UNSEPARATED_ROWS = 2  # more, with no empty row below them, could be items
_DATE = re.compile(r"\d{1,4}[-/]\d\d?[-/]\d{1,4}([T ].*)?")
_ADDRESS = re.compile(r"https?://\S+|[^@\s]+@[\w-]+\.\S+")
_YEAR = re.compile(r"(19|20)\d\d")
_SENTENCE = re.compile(r"[,:] |[.!?]$|```|(\s\S+){5}")


def reach(cells: list[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def filled(cells: list[str]) -> dict[int, str]:
    return {position: text for position, cell in enumerate(cells) if (text := cell.strip())}


def kind_of(text: str) -> re.Pattern[str] | None:
    """None for words, such as a column's name."""
    return next((kind for kind in (NUMBER, _DATE, _ADDRESS) if kind.fullmatch(text)), None)


def is_set_apart(found: Found, index: int) -> bool:
    """An empty row stands above it."""
    return 0 < index < len(found.numbers) and found.numbers[index] > found.numbers[index - 1] + 1


def find_header(found: Found) -> int:
    """The first row that is as wide as most are. What stands above it must look like a title."""
    rows = [filled(cells) for cells in found.values[:TYPICAL_ROWS]]
    reaches = [max(row) + 1 for row in rows]
    wide = [index for index, row in enumerate(rows) if len(row) > 1]
    # A few rows of one cell are footnotes, if they begin with several words and stand below a block of wide rows.
    end = wide[-1] + 1 if len(wide) > 1 and wide[-1] - wide[0] < len(wide) else len(rows)
    if not 0 < len(rows) - end <= len(wide) or " " not in "".join(rows[end].values()):
        end = len(rows)
    # Later rows weigh more, since in a short table the title may have as many lines as the data.
    widths = Counter(reaches[end // 2 : end])
    usual = max(widths, key=lambda width: (widths[width], width))
    index = next(index for index, width in enumerate(reaches) if width >= usual)
    is_short_title = index <= _MOST_UNSEPARATED_ROWS and all(len(row) == 1 for row in rows[:index])
    if is_short_title or (index <= MOST_TITLE_ROWS and is_set_apart(found, index)):
        doubt = _doubt(found, rows, index)
    else:
        doubt = f"the header could be {found.place(0)}, with {reaches[0]} cell(s), or {found.place(index)}, with more"
    if doubt:
        remedy = "Say which row is the header with --header-row N (0 for none)"
        raise Refused("ambiguous-items", f"{found.name}: {doubt}. {remedy}.")
    return index


def _doubt(found: Found, rows: list[dict[int, str]], index: int) -> str:
    header, below = rows[index], next(iter(rows[index + 1 :]), {})
    if index and not below:
        return f"the header could be {found.place(0)}, or {found.place(index)} with no item below it"
    for position, text in header.items():
        if (kind := kind_of(text)) and kind is kind_of(below.get(position, "")) and not _YEAR.fullmatch(text):
            return f"{found.place(index)} has {text[:80]!r}, which looks like an item's cell and not a column's name"
    if len(header) == 1 and _SENTENCE.search(text := next(iter(header.values()))[:80]):
        return f"{found.place(index)} is {text!r}, which looks like a title or an item and not a column's name"
    is_alone = is_set_apart(found, index + 1) and not is_set_apart(found, index + 2)
    has_gaps = len(header) <= max(header) - min(header)  # as above groups of columns
    is_narrower = len(header) < len(below) and (has_gaps or (len(header) == 1 and min(header) == min(below)))
    is_only_wide_row = len(header) > 1 and all(len(cells) == 1 for cells in found.values[index + 1 : TYPICAL_ROWS])
    if below and (is_alone or is_narrower or is_only_wide_row) and not any(map(kind_of, below.values())):
        return f"the header could be {found.place(index)}, or {found.place(index + 1)} with a title above it"
    return ""
