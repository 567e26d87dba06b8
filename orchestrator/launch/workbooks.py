"""Item files that are spreadsheets. Every cell becomes text, so that a sheet and its CSV give the same items."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from evidence.errors import Refused
from evidence.items import find_column
from orchestrator.launch.found import Found
from orchestrator.launch.item_options import ItemOptions
from orchestrator.launch.tables import table
from orchestrator.launch.text_files import MOST_BYTES

_UNREADABLE = (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError)
_NO_VALUE = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def read_workbook(name: str, data: bytes, given: ItemOptions) -> Found:
    sheet_name = given.get("sheet")
    try:
        _check_archive(name, data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet = _only_sheet(name, workbook) if sheet_name is None else _named_sheet(name, workbook, sheet_name)
            return table(name, _grid(sheet), given) if sheet else Found(name)
    except _UNREADABLE as error:
        raise Refused(
            "bad-items",
            f"{name} can't be read as a spreadsheet ({error}). Save just the table as .xlsx, with no password, or "
            "name its real format with --items-format.",
        ) from None


def _check_archive(name: str, data: bytes) -> None:
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise Refused("too-large", f"{name} is over 1 GiB unpacked. Split it into several runs.")
            sheets = (member for member in archive.namelist() if member.startswith("xl/worksheets/"))
            if any(_has_formula_without_value(archive.read(member)) for member in sheets):
                remedy = "Open it in a spreadsheet program, and save it"
                raise Refused("bad-items", f"{name} has formulas that were never calculated. {remedy}.")


def _has_formula_without_value(xml: bytes) -> bool:
    """As a script writes one. It would be read as an empty cell. A formula that gave empty text has the type "str"."""
    cells = (xml[xml.rfind(b"<c ", 0, found.start()) : found.start()] for found in _NO_VALUE.finditer(xml))
    return any(b't="str"' not in cell for cell in cells)


def _only_sheet(name: str, workbook: CalamineWorkbook) -> CalamineSheet | None:
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    sheets = (_load(workbook, s.name) for s in workbook.sheets_metadata if (s.typ, s.visible) == shown)
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        names = ", ".join(repr(sheet.name) for sheet in filled)
        raise Refused("ambiguous-items", f"{name} has data on several sheets: {names}. Choose one with --sheet NAME.")
    return filled[0] if filled else None


def _named_sheet(name: str, workbook: CalamineWorkbook, wanted: str) -> CalamineSheet:
    found = find_column(workbook.sheet_names, wanted)
    if found is None:
        names = ", ".join(map(repr, workbook.sheet_names))
        raise Refused("bad-option", f"{name} has no sheet {wanted!r}. Give --sheet one of: {names}.")
    return _load(workbook, found)


def _load(workbook: CalamineWorkbook, sheet: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(sheet, load_merged_cells=False)


def _grid(sheet: CalamineSheet) -> Iterator[list[str]]:
    for row in sheet.iter_rows(preserve_errors=True):
        yield [cell if type(cell) is str else _as_text(cell) for cell in row]


def _as_text(cell: object) -> str:
    match cell:
        case bool():
            return "TRUE" if cell else "FALSE"
        case float() if cell.is_integer():
            return format(Decimal(repr(cell)).to_integral(), "f")
        case float():
            return format(Decimal(f"{cell:.15g}"), "f")  # a spreadsheet shows 15 digits: 0.3, not 0.30000000000000004
        case datetime():
            return cell.isoformat(" ")
        case timedelta():
            minutes, seconds = divmod(abs(round(cell.total_seconds())), 60)
            return f"{'-' * (cell.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return cell.value
    return str(cell)
