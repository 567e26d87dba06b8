"""An exported table as a file's bytes. Whatever a cell holds, a spreadsheet shows it and never runs it."""

import codecs
import csv
import io
import re
from collections.abc import Callable
from typing import Any

import msgspec

from evidence.errors import Refused
from evidence.export import Table

_FORMULA_STARTS = frozenset("=+-@\t\r\n")
_NUMBER = re.compile(r"[+-]\d[\d.,]*([eE][+-]?\d+)?")

# Excel's limits.
_CELL_UNITS = 32_767  # of UTF-16
_COLUMNS = 16_384
_EXACT_BELOW = 10**15


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def to_jsonl(table: Table) -> bytes:
    return msgspec.json.Encoder().encode_lines(dict(zip(table.columns, row, strict=True)) for row in table.rows())


def to_csv(table: Table) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, table.columns))
    writer.writerows(map(_inert, row) for row in table.rows())
    return text.getvalue().encode()


def _inert(value: Any) -> str:
    """CSV has no types, and a leading apostrophe is how a spreadsheet is told that a cell is text."""
    text = _as_text(value)
    risky = text[:1] in _FORMULA_STARTS or (text[:1].isspace() and text.lstrip()[:1] == "=")
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text


def to_xlsx(table: Table) -> bytes:
    from xlsxwriter import Workbook

    rows = [[_pieces(_xlsx_value(value)) for value in row] for row in table.rows()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if sum(widths) > _COLUMNS or any(len(_pieces(name)) > 1 for name in table.columns):
        raise Refused("too-large", "The table has more or longer columns than a sheet can hold. Use --format jsonl.")
    header = [
        tuple(f"{name} (part {part + 1})" if part else name for part in range(width))
        for name, width in zip(table.columns, widths, strict=True)
    ]
    data = io.BytesIO()
    with Workbook(data, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet("Items")
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, workbook.add_format({"bold": True}))
        for number, row in enumerate([header, *rows]):
            start = 0
            for pieces, width in zip(row, widths, strict=True):
                for column, piece in enumerate(pieces, start):
                    _write_cell(sheet, number, column, piece)
                start += width
    return data.getvalue()


def _xlsx_value(value: Any) -> Any:
    return value if isinstance(value, int | float) and abs(value) < _EXACT_BELOW else _as_text(value)


def _pieces(value: Any) -> tuple[Any, ...]:
    """A text that is too long for one cell goes on in the next."""
    if not isinstance(value, str) or len(value) <= _CELL_UNITS // 2:
        return (value,)
    step = _CELL_UNITS if max(value) <= "\uffff" else _CELL_UNITS // 2
    return tuple(value[start : start + step] for start in range(0, len(value), step))


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    if not isinstance(value, str):
        (sheet.write_boolean if isinstance(value, bool) else sheet.write_number)(row, column, value)
    elif value.startswith("<r>") and value.endswith("</r>"):
        # write_string would take it for the library's own markup, and put it in the file unescaped.
        sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:])
    elif value:
        sheet.write_string(row, column, value)


WRITERS: dict[str, Callable[[Table], bytes]] = {"jsonl": to_jsonl, "csv": to_csv, "xlsx": to_xlsx}


def as_saved(kind: str, data: bytes) -> bytes:
    """Without the mark, Excel reads UTF-8 as the system's old code page."""
    return codecs.BOM_UTF8 + data if kind == "csv" and not data.isascii() else data
