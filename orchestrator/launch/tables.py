"""From a grid of cells to rows: finding the header, and naming the columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from evidence.errors import Refused
from evidence.items import plain_name
from orchestrator.engine.rows import list_columns

MOST_ITEMS = 1_000_000
MOST_COLUMNS = 10_000

_ROWS_THAT_SHOW_THE_WIDTH = 200
_MOST_TITLE_ROWS = 20

NumberedRow = tuple[int, list[str]]


@dataclass
class Found:
    """Items as a source gave them, with what a message needs to point at one."""

    name: str
    values: list[Any] = field(default_factory=list)
    unit: str = "item"
    numbers: list[int] | None = None
    notes: list[str] = field(default_factory=list)  # what was passed over, for the user to see

    def place(self, index: int) -> str:
        return f"{self.unit} {self.numbers[index] if self.numbers else index + 1}"

    def where(self, index: int) -> str:
        return f"{self.name}, {self.place(index)}"


def check_count(count: int, name: str) -> None:
    if count > MOST_ITEMS:
        raise Refused("too-large", f"{name} has over {MOST_ITEMS:,} items. Split it into several runs.")


def table(name: str, grid: Iterable[list[str]], header_row: int | None) -> Found:
    """Rows are numbered as a spreadsheet shows them. `header_row` 0 says that there is no header."""
    rows = _filled_rows(name, grid)
    found = Found(name, unit="row", numbers=(numbers := []))
    if not rows:
        return found
    if header_row == 0:
        start, header = 0, [""] * max(len(cells) for _, cells in rows)
    else:
        start = 1 + (_find_header(name, rows) if header_row is None else _given_header(name, rows, header_row))
        header_number, header = rows[start - 1]
        # With one column, nothing tells a header from a title or an item.
        if header_row is None and (start > 1 or _reach(header) == 1):
            shown = list_columns([cell for cell in header if cell.strip()])
            found.notes.append(f"{name}: row {header_number} is the header ({shown}). --header-row N names another.")
    columns = _columns(name, header, rows[start:])
    for number, cells in rows[start:]:
        if len(cells) != len(columns):
            if _reach(cells) > len(columns):
                raise Refused(
                    "bad-items",
                    f"{name}, row {number} has {_reach(cells)} cells, and the header has {len(columns)}. Put quotes "
                    "around a cell that holds the delimiter, or correct the reading with --delimiter or --header-row.",
                )
            cells = (cells + [""] * len(columns))[: len(columns)]
        found.values.append({column: cell for column, cell in zip(columns, cells, strict=True) if column})
        numbers.append(number)
    return found


def _filled_rows(name: str, grid: Iterable[list[str]]) -> list[NumberedRow]:
    rows = []
    for number, cells in enumerate(grid, 1):
        if len(cells) > MOST_COLUMNS and _reach(cells) > MOST_COLUMNS:
            raise Refused("too-large", f"{name}, row {number} has over {MOST_COLUMNS:,} columns. Remove some.")
        if any(map(str.strip, cells)):
            rows.append((number, cells))
            check_count(len(rows) - _MOST_TITLE_ROWS, name)
    return rows


def _reach(cells: list[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _find_header(name: str, rows: list[NumberedRow]) -> int:
    """The first row that is as wide as most are. What stands above it must look like a title."""
    reaches = [_reach(cells) for _, cells in rows[:_ROWS_THAT_SHOW_THE_WIDTH]]
    # Later rows weigh more, since in a short table the title may have as many lines as the data.
    widths = Counter(reaches[len(reaches) // 2 :])
    usual = max(widths, key=lambda width: (widths[width], width))
    index = next(index for index, reach in enumerate(reaches) if reach >= usual)
    if index == 0:
        return 0
    set_apart = rows[index][0] > rows[index - 1][0] + 1
    one_cell_each = all(sum(bool(cell.strip()) for cell in cells) == 1 for _, cells in rows[:index])
    if index <= _MOST_TITLE_ROWS and (set_apart or one_cell_each):
        return index
    raise Refused(
        "ambiguous-items",
        f"{name}: the header could be row {rows[0][0]}, with {reaches[0]} cell(s), or row {rows[index][0]}, with "
        f"{reaches[index]}. Say which with --header-row N.",
    )


def _given_header(name: str, rows: list[NumberedRow], header_row: int) -> int:
    for index, (number, _) in enumerate(rows):
        if number == header_row:
            return index
    raise Refused("bad-option", f"{name}, row {header_row} is empty, so it can't be the header. Correct --header-row.")


def _columns(name: str, header: list[str], rows: list[NumberedRow]) -> list[str]:
    """A column with no name gets one, unless it is empty too. Then its name is "", and it is dropped."""
    columns = [" ".join(cell.split()) for cell in header]
    unnamed = {position for position, column in enumerate(columns) if not column}
    for _, cells in rows if unnamed else ():
        for position in [position for position in unnamed if position < len(cells) and cells[position].strip()]:
            columns[position] = f"column_{position + 1}"
            unnamed.remove(position)
    seen: dict[str, int] = {}
    for position, column in enumerate(columns, 1):
        if column and seen.setdefault(plain_name(column), position) != position:
            raise Refused(
                "ambiguous-items",
                f"{name}: columns {seen[plain_name(column)]} and {position} are both named {column[:80]!r}. "
                "Rename one, or say which row is the header with --header-row N (0 for none).",
            )
    return columns
