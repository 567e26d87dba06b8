"""CSV and TSV files, as grids of cells."""

import csv
import io
import re
from collections.abc import Iterator

from evidence.errors import Refused
from orchestrator.launch.text_files import MOST_BYTES

_ONE_COLUMN = "\0"  # decoded text never holds one
_DELIMITERS = [",", ";", "\t", "|"]
_WORDS = {"tab": "\t", r"\t": "\t", "none": _ONE_COLUMN}
_SAMPLE_BYTES = 20_000
_QUOTED = re.compile(r'(?<![^,;\t|\r\n]) ?(?:"[^"]*(?:"|\Z))+')
_EXCELS_DECLARATION = re.compile(rb"sep=([,;\t|])(\r\n|\r|\n)")


def grid(name: str, data: bytes, given: str | None, header_row: int | None) -> Iterator[list[str]]:
    if declared := _EXCELS_DECLARATION.match(data):
        data, given = data[declared.end() :], given or declared[1].decode()
    # Quoted cells are left out of the sample: the commas, lines and tables of prose would outvote the header.
    lines = re.split(r"\r\n?|\n", _QUOTED.sub(_stand_in, data[:_SAMPLE_BYTES].decode(errors="ignore")))
    if len(data) > _SAMPLE_BYTES and len(lines) > 2:
        lines.pop()  # it was cut
    lines = lines[max((header_row or 0) - 1, 0) :] or lines
    delimiter = _find_delimiter(name, lines, header_row) if given is None else _given_delimiter(given)
    spaced = _is_spaced([line for line in lines if delimiter in line], delimiter)
    csv.field_size_limit(MOST_BYTES)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    rows_read = 0
    try:
        for cells in csv.reader(text, delimiter=delimiter, skipinitialspace=spaced, strict=True):
            rows_read += 1
            yield cells
    except csv.Error as error:
        raise Refused(
            "bad-items",
            f"{name}, row {rows_read + 1} has a quote that is never closed, or text after one that is ({error}). "
            'Put quotes around the whole cell, and write each quote inside it as "".',
        ) from None


def _is_spaced(lines: list[str], delimiter: str) -> bool:
    """As in "id, body". The first line alone could be a title."""
    spaced = [f"{delimiter} " in line for line in lines]
    is_usual = all(spaced[:2]) or 2 * sum(spaced) > len(lines)
    return bool(lines) and is_usual and lines[0].count(delimiter) == lines[0].count(f"{delimiter} ")


def _stand_in(quoted: re.Match[str]) -> str:
    return " x" if quoted[0][0] == " " else "x"


def _given_delimiter(given: str) -> str:
    if given not in _WORDS and (len(given) != 1 or given in '"\r\n'):
        problem = f"--delimiter takes one character, such as ';', or the word tab or none. Not {given!r}."
        raise Refused("bad-option", problem)
    return _WORDS.get(given, given)


def _find_delimiter(name: str, lines: list[str], header_row: int | None) -> str:
    filled = [line for line in lines if line.strip()]
    found = [sign for sign in _DELIMITERS if any(sign in line for line in (filled[:1] if header_row else filled))]
    if len(found) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(filled), delimiters=found)
        found = [dialect.delimiter] if dialect and dialect.delimiter else [max(found, key=filled[0].count)]
    if not found or (found[0] not in filled[0] and _is_punctuation(name, found[0], lines)):
        return _ONE_COLUMN
    return found[0]


def _is_punctuation(name: str, sign: str, lines: list[str]) -> bool:
    """The first line lacks the sign. So it is a title, or the header of a single column of sentences."""
    start = next(index for index, line in enumerate(lines) if sign in line)
    is_regular = len({line.count(sign) for line in lines[start:] if line.strip()}) == 1
    is_spaced = f"{sign} " in lines[start]
    if is_spaced and not is_regular:
        return True
    is_set_apart = not lines[start - 1].strip()
    if is_set_apart or (not is_spaced and len(" ".join(lines[:start]).split()) > 1):
        return False
    raise Refused(
        "ambiguous-items",
        f"{name} could be one column whose cells hold {sign!r}, or a table whose header is row {start + 1}. Say which "
        f"with --delimiter none or --header-row {start + 1}.",
    )
