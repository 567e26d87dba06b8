"""An item file gives its items, or a refusal that names the option which makes it so."""

import io
import json
import re
import zipfile
from contextlib import suppress

import pytest

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.launch.items import gather_items
from tests.fuzz.damage import ODD_VALUES, altered, damaged
from tests.tables.support import HEADER, ROWS, TICKETS, delimited, workbook

SENTENCES = [
    "It crashes, again",
    "Why is it €5?",
    'He said "no"; twice',
    "Two\nlines",
    "a|b, c\td",
    "Zoë's café",
    "Fine.",
]
COLUMNS = {
    "id": lambda random, number: str(number),
    "Ticket": lambda random, number: f"T-{number}",
    "Customer Name": lambda random, number: random.choice(["Ann Lee", "Müller, Bob", "Chen"]),
    "body": lambda random, number: random.choice(SENTENCES),
    "Amount": lambda random, number: str(random.randrange(1, 900)),
    "due": lambda random, number: f"2024-03-{random.randrange(10, 29)}",
    "email": lambda random, number: f"user{number}@example.com",
    "notes": lambda random, number: random.choice(["", "", "seen", "Total outage"]),
}
TITLES = [[["Tickets, March"], []], [["Open tickets"]], [["# Exported: 2024-03-01"], ["# Source: desk"]], [[], []]]


@pytest.fixture
def read(tmp_path):
    def read(name, data, **options):
        (tmp_path / name).write_bytes(data)
        return gather_items(Project(tmp_path), {"items": tmp_path / name, **options}, None)[0].values

    return read


def clean_table(random):
    names = random.sample(list(COLUMNS)[:-1], random.choice([1, 2, 2, 3, 5])) + ["notes"] * (random.random() < 0.3)
    return names, [[COLUMNS[name](random, n) for name in names] for n in range(1, random.choice([2, 4, 5, 9, 30]))]


def saved(random, grid):
    if random.random() < 0.1:
        return "t.xlsx", workbook(Data=grid), None
    if random.random() < 0.5:  # as a spreadsheet pads them
        grid = [row + [""] * (max(map(len, grid)) - len(row)) for row in grid]
    sign, end = random.choice(",,,;\t|"), random.choice(["\n", "\r\n"])
    text = delimited(grid, delimiter=sign, lineterminator=end, quoting=random.choice([0, 0, 1]))
    return "t.csv", text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), sign


def test_a_table_as_people_save_it_gives_its_rows_or_names_the_option_that_does(fuzz, read):
    def case(random):
        names, rows = clean_table(random)
        title = random.choice([[], [], *TITLES])
        below = []
        if "Amount" in names[1:] and len(rows) > 1 and random.random() < 0.5:
            total = str(sum(int(row[names.index("Amount")]) for row in rows))
            below += [["Total", *(total * (name == "Amount") for name in names[1:])]]
        if len(set(names) - {"notes"}) > 1 and random.random() < 0.2:
            below += [[], ["Exported by the help desk"]]
        if len(names) == 1 and title == TITLES[1]:
            title = []  # nothing tells it from a header
        name, data, sign = saved(random, [*title, names, *rows, *below])
        expected = [dict(zip(names, row, strict=True)) for row in rows]
        end = len(title) + 1 + len(rows)
        remedies = {"header_row": len(title) + 1, "skip_rows": f"{end + 1}-{end + 9}", "delimiter": sign}
        options = {}
        while True:
            try:
                assert read(name, data, **options) == expected, data[:400]
                return
            except Refused as refusal:
                named = {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", str(refusal))} - set(options)
                assert named, (refusal, data[:400])
                ends_in_one_cell = sum(map(bool, rows[-1])) == 1
                assert title or below or ends_in_one_cell, (refusal, data[:400])
                options |= {option: remedies[option] for option in named}

    fuzz(case, quick=150)


def test_lines_and_json_values_are_kept_exactly(fuzz, read):
    def case(random):
        values = [altered(random, TICKETS[0]) if random.random() < 0.5 else random.choice(ODD_VALUES) for _ in "abc"]
        lines = [json.dumps(value, ensure_ascii=random.random() < 0.5) for value in values]
        end, encoding = random.choice(["\n", "\r\n", "\r", "\n \n"]), random.choice(["utf-8", "utf-8-sig", "utf-16"])
        assert read("t.txt", end.join(lines).encode(encoding)) == lines
        assert read("t.jsonl", end.join(lines).encode(encoding)) == values
        assert read("t.json", json.dumps({"all": values}, indent=1).replace("\n", end).encode(encoding)) == values

    fuzz(case, quick=50)


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "txt", "xlsx"])
def test_a_damaged_file_gets_no_traceback(fuzz, read, suffix):
    table = [["Tickets"], [], [*HEADER, "Cost"], *([*row, 1.5] for row in ROWS), ["Total", None, None, 4.5]]
    whole = {
        "csv": delimited(table).encode(),
        "json": json.dumps(TICKETS).encode(),
        "xlsx": workbook(Data=table),
    }.get(suffix, "\n".join(map(json.dumps, TICKETS)).encode())
    pieces = [b"\0", b"\n", b"\r", b'"', b",", b";", b"\xff", b"\\ud800", b"[" * 3000, b"9" * 5000, b"1e999", b' t="d"']

    def case(random):
        data = damaged(random, whole, pieces)
        if suffix == "xlsx" and random.random() < 0.7:
            with zipfile.ZipFile(io.BytesIO(whole)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
                spoiled = random.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 20])
                for member in old.namelist():
                    part = old.read(member)
                    new.writestr(member, damaged(random, part, pieces) if member == spoiled else part)
            data = packed.getvalue()
        with suppress(Refused):
            json.dumps(read(f"t.{suffix}", data, key=random.choice([None, "id"])), allow_nan=False)

    fuzz(case, quick=60)
