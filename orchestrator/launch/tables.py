"""From a grid of cells to rows, each a dict."""

from collections.abc import Iterable

from evidence.errors import Refused
from evidence.items import plain_name
from orchestrator.engine.rows import list_columns
from orchestrator.launch.found import Found, check_count
from orchestrator.launch.item_options import ItemOptions, skipped_ranges
from orchestrator.launch.table_extras import drop_extras
from orchestrator.launch.table_header import MOST_TITLE_ROWS, find_header, reach

MOST_COLUMNS = 10_000
MOST_CELLS = 50_000_000


def table(name: str, grid: Iterable[list[str]], given: ItemOptions) -> Found:
    """Rows are numbered as a spreadsheet shows them."""
    found = _filled_rows(name, grid, skipped_ranges(given))
    if not found.values:
        return found
    header = _take_header(found, given.get("header_row"))
    if given.get("skip_rows") is None:
        drop_extras(found, header)
    _check_cells(len(header) * len(found.values), name)
    columns = _columns(name, header, found.values)
    # In place, so that the table is never held twice.
    for index, cells in enumerate(found.values):
        if len(cells) != len(columns):
            if reach(cells) > len(columns):
                raise Refused(
                    "bad-items",
                    f"{found.where(index)} has {reach(cells)} cells, and the header has {len(columns)}. Put quotes "
                    "around a cell that holds the delimiter, or correct the reading with --delimiter or --header-row.",
                )
            cells = (cells + [""] * len(columns))[: len(columns)]
        found.values[index] = {column: cell for column, cell in zip(columns, cells, strict=True) if column}
    return found


def _check_cells(count: int, name: str) -> None:
    if count > MOST_CELLS:
        remedy = "Delete stray cells far from the table, or split it into several runs"
        raise Refused("too-large", f"{name} spans over {MOST_CELLS:,} cells. {remedy}.")


def _filled_rows(name: str, grid: Iterable[list[str]], skipped: list[range]) -> Found:
    found, cells_read = Found(name, unit="row"), 0
    skipped.sort(key=lambda span: -span.start)
    for number, cells in enumerate(grid, 1):
        while skipped and number >= skipped[-1].stop:
            skipped.pop()
        if len(cells) > MOST_COLUMNS and reach(cells) > MOST_COLUMNS:
            raise Refused("too-large", f"{name}, row {number} has over {MOST_COLUMNS:,} columns. Remove some.")
        if any(map(str.strip, cells)) and not (skipped and number in skipped[-1]):
            found.values.append(cells)
            found.numbers.append(number)
            check_count(len(found.values) - MOST_TITLE_ROWS, name)
            _check_cells(cells_read := cells_read + len(cells), name)
    return found


def _take_header(found: Found, header_row: int | None) -> list[str]:
    """It leaves only the rows below. `header_row` 0 says that there is none."""
    if header_row == 0:
        return [""] * max(map(len, found.values))
    if header_row is not None and header_row not in found.numbers:
        problem = f"{found.name}, row {header_row} is empty, so it can't be the header"
        raise Refused("bad-option", f"{problem}. Correct --header-row.")
    index = find_header(found) if header_row is None else found.numbers.index(header_row)
    header: list[str] = found.values[index]
    # With one column, little tells a header from a title or an item.
    if header_row is None and (index or reach(header) == 1):
        shown = list_columns([cell for cell in header if cell.strip()])
        found.notes.append(f"{found.name}: {found.place(index)} is the header ({shown}). --header-row N names another.")
    del found.values[: index + 1], found.numbers[: index + 1]
    return header


def _columns(name: str, header: list[str], rows: list[list[str]]) -> list[str]:
    """A column with no name gets one, unless it is empty too. Then its name is "", and it is dropped."""
    columns = [" ".join(cell.split()) for cell in header]
    unnamed = {position for position, column in enumerate(columns) if not column}
    for cells in rows if unnamed else ():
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
