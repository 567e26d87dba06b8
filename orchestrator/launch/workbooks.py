"""Item files that are spreadsheets. Every cell becomes text, so that a sheet and its CSV give the same items."""

import io
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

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
from orchestrator.launch.sheet_xml import SheetXml
from orchestrator.launch.tables import table
from orchestrator.launch.text_files import MOST_BYTES

# Damage shows in many ways: in the archive, in its compression and in its XML.
_UNREADABLE = (CalamineError, BadZipFile, zlib.error, ParseError, RuntimeError, EOFError, ValueError, KeyError, OSError)

Widths = dict[int, dict[int, int]]  # how many digits a number is shown with, by row and column


def read_workbook(name: str, data: bytes, given: ItemOptions) -> Found:
    wanted = given.get("sheet")
    try:
        archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None  # .xls is none
        if archive and sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise Refused("too-large", f"{name} is over 1 GiB unpacked. Split it into several runs.")
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet = _only_sheet(name, workbook) if wanted is None else _named_sheet(name, workbook, wanted)
        if sheet is None:
            return Found(name)
        widths = _inspect(name, archive, sheet) if archive and "xl/workbook.xml" in archive.namelist() else {}
        return table(name, _grid(sheet, widths), given)
    except _UNREADABLE as error:
        raise Refused(
            "bad-items",
            f"{name} can't be read as a spreadsheet ({error}). Save just the table as .xlsx, with no password, or "
            "name its real format with --items-format.",
        ) from None


def _inspect(name: str, archive: ZipFile, sheet: CalamineSheet) -> Widths:
    xml = SheetXml(archive, sheet.name)
    if xml.has_formula_without_value():
        remedy = "Open it in a spreadsheet program, and save it"
        raise Refused("bad-items", f"{name} has formulas that were never calculated. {remedy}.")
    widths: Widths = {}
    for row, column, width in xml.padded_cells():
        widths.setdefault(row, {})[column] = width
    return widths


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


def _grid(sheet: CalamineSheet, widths: Widths) -> Iterator[list[str]]:
    first_column = sheet.start[1] if sheet.start else 0  # rows begin at the top, and columns at the first in use
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, row in enumerate(rows):
        cells = [cell if type(cell) is str else _as_text(cell) for cell in row]
        for column, width in widths.get(number, {}).items():
            if 0 <= (place := column - first_column) < len(row) and type(row[place]) in (int, float):
                cells[place] = cells[place].zfill(width)
        yield cells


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
