"""The rows below a header that are for people: units, totals, footnotes, and the header again.

A wrong guess would pay for a row that is no item, or lose one that is. So a doubt is a refusal that names the option.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

from evidence.errors import Refused
from orchestrator.launch.found import Found
from orchestrator.launch.table_header import MOST_TITLE_ROWS, NUMBER, TYPICAL_ROWS, filled, is_set_apart, kind_of

Rows = list[list[str]]

_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|totale|totaal|summe|gesamt|somme|suma|合計|合计|итого)( ?:)?")
_TOTAL_WORD = re.compile("tota|sum|gesamt|somme|合|итого")
_PROSE = re.compile(": | [a-z]")  # unlike a name
_MOST_LISTED = 100


class _Extra(NamedTuple):
    place: int  # among the rows
    what: str
    is_sure: bool


def drop_extras(found: Found, header: list[str]) -> None:
    extras: dict[int, _Extra] = {}
    for extra in _extras(found, header):
        extras.setdefault(extra.place, extra)

    def listed(places: Iterable[int]) -> str:
        return ",".join(str(found.numbers[place]) for place in sorted(places)) or "0"

    if doubt := next((extra for extra in extras.values() if not extra.is_sure), None):
        cells = ", ".join(filled(found.values[doubt.place]).values())[:80]
        if len(extras) > _MOST_LISTED:
            remedy = "So do many more. Remove them, or keep every row with --skip-rows 0"
        else:
            sure = (place for place, extra in extras.items() if extra.is_sure)
            remedy = f"If it is no item, add --skip-rows {listed(extras)}. If it is, add --skip-rows {listed(sure)}"
        raise Refused("ambiguous-items", f"{found.where(doubt.place)} ({cells}) looks like {doubt.what}. {remedy}.")
    if extras:
        which = f"row {listed(extras)}" if len(extras) <= _MOST_LISTED else f"{len(extras):,} rows"
        what = ", ".join(dict.fromkeys(extra.what for extra in extras.values()))
        found.notes.append(f"{found.name}: skipped {which} ({what}). --skip-rows 0 keeps every row.")
        kept = [place not in extras for place in range(len(found.values))]
        found.values, found.numbers = list(compress(found.values, kept)), array("L", compress(found.numbers, kept))


def _extras(found: Found, header: list[str]) -> Iterator[_Extra]:
    rows: Rows = found.values
    if len(filled(header)) > 1:
        yield from (_Extra(place, "the header again", True) for place, cells in enumerate(rows) if cells == header)
    yield from (footnotes := _footnotes(found))
    end = len(rows) - len(footnotes)
    typical = [filled(cells) for cells in rows[: min(end, TYPICAL_ROWS)] if not _mentions_total(cells)]
    always_filled = set(typical[0]).intersection(*typical[1 : max(len(typical) - 1, 1)]) if typical else set()

    def lacks_a_cell(place: int) -> bool:
        return not always_filled <= filled(rows[place]).keys()

    if end > 1 and _is_labelled_total(rows[end - 1]):
        # Only the sum tells it from a firm called Total.
        without_subtotals = [*(cells for cells in rows[: end - 1] if not _mentions_total(cells)), rows[end - 1]]
        yield _Extra(end - 1, "totals", _adds_up(rows[:end]) or _adds_up(without_subtotals))
    elif end > 3 and lacks_a_cell(end - 1) and _adds_up(rows[:end]):
        yield _Extra(end - 1, "totals", False)
    for place, cells in enumerate(rows):
        if _mentions_total(cells):
            label, *others = filled(cells).values()
            is_named = any(map(_TOTAL.fullmatch, label.lower().split()))  # as in "East Total"
            if others and _are_amounts(others) and (_is_labelled_total(cells) or (is_named and lacks_a_cell(place))):
                yield _Extra(place, "totals", False)
    if len(typical) > 2 and _are_units(filled(rows[0]), typical[1:]):
        yield _Extra(0, "units, or a second header", False)


def _footnotes(found: Found) -> list[_Extra]:
    """Words in rows of one cell, below rows that all have more."""
    last = [filled(cells) for cells in found.values[-TYPICAL_ROWS:]]
    count = next((count for count, row in enumerate(reversed(last)) if len(row) > 1), 0)
    if not 0 < count <= MOST_TITLE_ROWS or any(len(row) == 1 for row in last[:-count]):
        return []
    [(position, text)], start = last[-count].items(), len(found.values) - count
    stands_out = " " in text and not any(" " in row.get(position, "") for row in last[:-count])
    has_gap = is_set_apart(found, start) and not is_set_apart(found, start - 1) and not kind_of(text)
    is_sure = stands_out and has_gap and all(_PROSE.search("".join(row.values())) for row in last[-count:])
    places = range(start, len(found.values)) if stands_out or has_gap else ()
    return [_Extra(place, "a footnote", is_sure) for place in places]


def _mentions_total(cells: list[str]) -> bool:
    """It rules most rows out quickly."""
    return bool(_TOTAL_WORD.search(next(filter(str.strip, cells))[:60].lower()))


def _is_labelled_total(cells: list[str]) -> bool:
    label, *others = filled(cells).values()
    return bool(_TOTAL.fullmatch(label.lower())) and _are_amounts(others)


def _are_amounts(texts: list[str]) -> bool:
    return all(text == "-" or NUMBER.fullmatch(text) for text in texts)


def _adds_up(rows: Rows) -> bool:
    """A number in the last row is the sum of those above it."""
    for position, text in filled(rows[-1]).items():
        if total := _amount(text):
            above = [_amount(cells[position]) for cells in rows[:-1] if position < len(cells)]
            if sum(map(bool, above)) > 1 and abs(sum(above) - total) < 0.005:
                return True
    return False


def _amount(text: str) -> float:
    """0 for words. A dot or a comma is the decimal mark, unless just three digits follow it."""
    if not NUMBER.fullmatch(text := text.strip()):
        return 0
    parts = re.split(r"[.,]", re.sub(r"[^\d.,]", "", text))
    fraction = parts.pop() if len(parts) > 1 and len(parts[-1]) != 3 else ""
    return float(f"{'-' * ('-' in text or '(' in text)}{''.join(parts)}.{fraction}")


def _are_units(row: dict[int, str], below: list[dict[int, str]]) -> bool:
    """Only words, some of them above numbers. They are all in brackets, or a cell that the others have is empty."""
    above_numbers = any(all(NUMBER.fullmatch(other.get(position, "")) for other in below) for position in row)
    is_odd = set(below[0]).intersection(*below) - row.keys() or all(text[0] in "([" for text in row.values())
    return above_numbers and bool(is_odd) and not any(map(kind_of, row.values()))
