"""An exported table as a file. Whatever a cell holds, a spreadsheet shows it and never runs it."""

import codecs
import csv
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import IO, Any

import msgspec

from evidence.errors import Refused
from evidence.queries.export import Table

_FORMULA_STARTS = frozenset("=+-@\t\r\n")
_NUMBER = re.compile(r"[+-]\d[\d.,]*([eE][+-]?\d+)?")
_BYTES_IN_MEMORY = 2**24

# Excel's limits.
_CELL_UNITS = 32_767  # of UTF-16
_COLUMNS = 16_384
_EXACT_BELOW = 10**15


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def _write_jsonl(table: Table, file: IO[bytes]) -> None:
    encode = msgspec.json.Encoder().encode
    for row in table.rows():
        file.write(encode(dict(zip(table.columns, row, strict=True))) + b"\n")


def _write_csv(table: Table, file: IO[bytes]) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerows(map(_inert, row) for row in chain([table.columns], table.rows()))


def _inert(value: Any) -> str:
    """CSV has no types, and a leading apostrophe is how a spreadsheet is told that a cell is text."""
    text = _as_text(value)
    risky = text[:1] in _FORMULA_STARTS or (text[:1].isspace() and text.lstrip()[:1] == "=")
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text


def _write_xlsx(table: Table, file: IO[bytes]) -> None:
    from xlsxwriter import Workbook

    widths = [1] * len(table.columns)
    for row in _rows_in_pieces(table):
        widths = list(map(max, widths, map(len, row)))
    if sum(widths) > _COLUMNS or any(len(_pieces(name)) > 1 for name in table.columns):
        raise Refused("too-large", "The table has more or longer columns than a sheet can hold. Use --format jsonl.")
    header = [
        tuple(f"{name} (part {part + 1})" if part else name for part in range(width))
        for name, width in zip(table.columns, widths, strict=True)
    ]
    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet("Items")
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, workbook.add_format({"bold": True}))
        for number, row in enumerate(chain([header], _rows_in_pieces(table))):
            start = 0
            for pieces, width in zip(row, widths, strict=True):
                for column, piece in enumerate(pieces, start):
                    _write_cell(sheet, number, column, piece)
                start += width


def _rows_in_pieces(table: Table) -> Iterator[list[tuple[Any, ...]]]:
    return ([_pieces(_xlsx_value(value)) for value in row] for row in table.rows())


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


_WRITERS = {"jsonl": _write_jsonl, "csv": _write_csv, "xlsx": _write_xlsx}


def table_file(table: Table, kind: str, *, to_save: bool) -> IO[bytes]:
    """A temporary file, to be read from where it stands and closed. So a table that fails halfway is never given."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))
        # Without the mark, Excel reads UTF-8 as the system's old code page.
        start = file.write(codecs.BOM_UTF8 if kind == "csv" and to_save else b"")
        try:
            _WRITERS[kind](table, file)
            file.seek(start)
        except OSError as error:
            raise Refused("no-room", f"Can't write the table: {error.strerror}. Make room in $TMPDIR.") from None
        is_marked = start and not all(map(bytes.isascii, iter(lambda: file.read(2**20), b"")))
        file.seek(0 if is_marked else start)
        stack.pop_all()
        return file
