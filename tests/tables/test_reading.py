"""Item files, as people save them."""

import datetime
import json

import pytest

from orchestrator import Refused
from tests.tables.support import HEADER, ROWS, TICKETS, delimited, has_no_runs, items_read, save, workbook

TABLE = [HEADER, *ROWS]
TITLED = [["Tickets, March"], [], HEADER, ROWS[0], [], ["", " ", ""], *ROWS[1:]]

SAME_TICKETS = {
    "commas.csv": delimited(TABLE),
    "excel-in-german.csv": delimited(TABLE, delimiter=";").encode("cp1252"),
    "marked.CSV": delimited(TABLE, quoting=1).encode("utf-8-sig"),
    "old-mac.csv": delimited(TABLE, lineterminator="\r", quoting=1),
    "declared.csv": "sep=|\r\n" + delimited(TABLE, delimiter="|"),
    "titled.csv": delimited(TITLED),
    "padded.csv": delimited([["Tickets", "", "", ""], *([*row, ""] for row in TABLE)], delimiter=";"),
    "exported-on.csv": delimited([["Exported", "2024-03-01"], [], *TABLE]),
    "unicode-text.tsv": delimited(TABLE, delimiter="\t").encode("utf-16"),
    "list.json": json.dumps(TICKETS, indent=1),
    "wrapped.json": json.dumps({"tickets": TICKETS}),
    "lines.ndjson": "\r\n\r\n".join(map(json.dumps, TICKETS)),
    "titled.xlsx": workbook(Empty=[], Tickets=[[None, *row] for row in TITLED]),
}


@pytest.mark.parametrize("name", SAME_TICKETS)
def test_every_form_gives_the_same_rows(fanfold, name):
    assert items_read(fanfold, name, SAME_TICKETS[name]) == TICKETS


@pytest.mark.parametrize("line", ["café €5", "Ã©", "€€€ ™™ §§", "日本語", "a\x0cb\u2028c "])
def test_valid_utf8_is_never_taken_for_another_encoding(fanfold, line):
    assert items_read(fanfold, "items.txt", f"{line}\r\n\r\n{line}") == [line, line]


def test_a_table_quoted_in_a_ticket_does_not_decide_the_delimiter(fanfold):
    body = "It prints:\n" + "a|b|c|d\n" * 3000
    assert items_read(fanfold, "t.csv", delimited([["id", "body"], ["1", body]])) == [{"id": "1", "body": body}]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('body\n"Hello, you"\nFine\n', {}, [{"body": "Hello, you"}, {"body": "Fine"}]),
        ('id, body\n1, "a, b"\n', {}, [{"id": "1", "body": "a, b"}]),
        ("id,body\n1,  indented\n2\n", {}, [{"id": "1", "body": "  indented"}, {"id": "2", "body": ""}]),
        (",body\n0,a\n", {}, [{"column_1": "0", "body": "a"}]),
        ("1,a\n", {"header_row": 0}, [{"column_1": "1", "column_2": "a"}]),
        ("Who,What\nid,body\n1,a\n", {"header_row": 2}, [{"id": "1", "body": "a"}]),
        ("a:b\n1,5:2\n", {"delimiter": ":"}, [{"a": "1,5", "b": "2"}]),
    ],
)
def test_less_regular_tables(fanfold, content, options, expected):
    assert items_read(fanfold, "t.csv", content, **options) == expected


def test_a_sheets_cells_become_the_text_that_was_typed(fanfold):
    cells = [12, 123456789012345, 0.1 + 0.2, 1e-7, True, datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 9)]
    content = workbook(Notes=[["Read me"]], Data=[["n"], *([cell] for cell in cells)])
    typed = ["12", "123456789012345", "0.3", "0.0000001", "TRUE", "2024-01-31", "2024-01-31 09:00:00"]
    assert items_read(fanfold, "t.xlsx", content, sheet="data") == [{"n": text} for text in typed]


REFUSALS = [
    ("t.csv", "id,body\n1,a\n2,b, c\n3,d\n4,e\n", {}, "row 3 has 3 cells"),
    ("t.csv", 'id,body\n1,a\n2,"b\n3,c\n', {}, "row 3 has a quote"),
    ("t.csv", "id,body\n1,a,x\n2,b,y\n", {}, "row 1.* or row 2.*--header-row"),
    ("t.csv", "Due Date,due_date\n1,2\n", {}, "columns 1 and 2"),
    ("t.csv", "id,body\n", {}, "has no items"),
    ("t.csv", "id,body\n1,a\n\n2,b\n1 ,c\n", {"key": "ID"}, "row 5 has the id '1', as row 2 does.*--key"),
    ("t.csv", "id,body\n1,a\n,b\n", {"key": "id"}, "row 3 has no text or number in id"),
    ("t.csv", "id,body\n1,a\n", {"key": "nr"}, "no column 'nr'.*id, body"),
    ("t.csv", "id\n1\n", {"sheet": "A"}, "--sheet is for xlsx"),
    ("t.csv", "id\n1\n", {"glob": "*"}, "only one of --items and --glob"),
    ("t.csv", "id\n1\n", {"sample": 0}, "--sample must be"),
    ("t.csv", "c," * 10_001, {"delimiter": ","}, "over 10,000 columns"),
    ("t.csv", workbook(A=TABLE), {}, "is not text"),
    ("t.txt", "a\n", {"key": "id"}, "--key names a column"),
    ("t.txt", "a\n" * 1_000_001, {}, "over 1,000,000 items"),
    ("t.jsonl", '{"a": 1}\n\n{"a": \n', {}, "line 3"),
    ("t.jsonl", "1\n" + "[" * 101 + "]" * 101, {}, "line 2 is nested over 100"),
    ("t.json", "[" * 100_000, {}, "nested over 100"),
    ("t.json", '[\n"é",\noops]', {}, "line 3"),
    ("t.json", '{"id": 1, "tags": ["a"]}', {}, "is not a list"),
    ("t.xlsx", workbook(A=TABLE, B=TABLE), {}, "'A', 'B'.*--sheet"),
    ("t.xlsx", workbook(A=TABLE), {"sheet": "B"}, "no sheet 'B'.*'A'"),
    ("t.xlsx", workbook(A=TABLE)[:900], {}, "can't be read as a spreadsheet"),
]


@pytest.mark.parametrize(("name", "content", "options", "message"), REFUSALS, ids=[case[3] for case in REFUSALS])
def test_a_bad_file_is_refused_with_its_place_and_cause(fanfold, name, content, options, message):
    with pytest.raises(Refused, match=message):
        items_read(fanfold, name, content, **options)
    assert has_no_runs(fanfold)


def test_standard_input_is_stored_so_that_a_resume_needs_none(fanfold):
    fanfold.workflow("return run.items()")
    with save(fanfold, "piped", delimited(TITLED)).open("rb") as piped:
        done = fanfold("run", "flow.py", "--items", "-", "--items-format", "csv", stdin=piped)
    assert done.json == TICKETS
    assert "row 3 is the header (ID, Customer Name, Body)" in done.err
    assert fanfold("run", "--resume", "last").json == TICKETS
