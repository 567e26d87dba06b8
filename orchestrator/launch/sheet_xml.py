"""What calamine doesn't tell of a sheet in an .xlsx file: formulas with no value, and zeros that a format adds."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

_NO_VALUE = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_STYLED = re.compile(rb'<c r="([A-Z]+)(\d+)" s="(\d+)"')


class SheetXml:
    def __init__(self, archive: ZipFile, sheet: str) -> None:
        self._archive = archive
        sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        ids = {value for one in sheets if one.get("name") == sheet for key, value in one.items() if key.endswith("}id")}
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        [target] = (link.get("Target", "") for link in links if link.get("Id") in ids)
        self._xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")

    def has_formula_without_value(self) -> bool:
        """As a script writes one. It would be read as an empty cell. One that gave empty text has the type "str"."""
        ends = (found.start() for found in _NO_VALUE.finditer(self._xml))
        return any(b't="str"' not in self._xml[self._xml.rfind(b"<c ", 0, end) : end] for end in ends)

    def padded_cells(self) -> Iterator[tuple[int, int, int]]:
        """The row and column, from 0, of each cell with a format such as 00000, and its number of zeros."""
        widths = self._widths_of_styles()
        for found in _STYLED.finditer(self._xml) if widths else ():
            if width := widths.get(int(found[3])):
                column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(found[1])))
                yield int(found[2]) - 1, column - 1, width

    def _widths_of_styles(self) -> dict[int, int]:
        if "xl/styles.xml" not in self._archive.namelist():
            return {}
        styles = fromstring(self._archive.read("xl/styles.xml"))
        codes = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/*")}
        used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*"))
        return {index: len(code) for index, code in enumerate(used) if re.fullmatch("0{2,30}", code)}
