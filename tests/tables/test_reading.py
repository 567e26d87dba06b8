"""Item files, as people save them."""

import datetime
import io
import json

import pytest
import xlsxwriter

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
    "footnoted.csv": delimited([*TABLE, [], ["Exported by the help desk"]]),
    "joined.csv": delimited([*TABLE[:2], HEADER, *ROWS[1:]]),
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
        ("body\nHello, you\nFine\nA, b, c\n", {}, [{"body": text} for text in ("Hello, you", "Fine", "A, b, c")]),
        ("name\nLee, Ann\n", {"delimiter": "none"}, [{"name": "Lee, Ann"}]),
        ("Tickets, March\n\nbody\nA, b\n", {"header_row": 3}, [{"body": "A, b"}]),
        ("who,n\nA,1.5\nB,2\nTotal,3.50\n", {}, [{"who": "A", "n": "1.5"}, {"who": "B", "n": "2"}]),
        ("who,n\nA,1\nTotal,9\n", {"skip_rows": 0}, [{"who": "A", "n": "1"}, {"who": "Total", "n": "9"}]),
        ("who,n\n,kg\nA,1\nB,2\nC,3\n", {"skip_rows": "2,4-5"}, [{"who": "A", "n": "1"}]),
        ('id, who, body\n1, Al,"a, b"\n', {}, [{"id": "1", "who": "Al", "body": "a, b"}]),
        ("a,\nb,\nc,x\nd,\ne,\n", {}, [{"a": a, "column_2": "x" * (a == "c")} for a in "bcde"]),
        ("a,\nb,\nc,x\nd,\ne,x\nf,\ng,\n", {}, [{"a": a, "column_2": "x" * (a in "ce")} for a in "bcdefg"]),
        ('n, a\n1,b\n2, c\n3, "d"\n', {}, [{"n": n, "a": a} for n, a in ("1b", "2c", "3d")]),
        *((f"body\n{text}\n".encode("cp1252"), {}, [{"body": text}]) for text in ("créé\xa0»", "a\xa0\xa0\xa0\xa0b")),
        ("id,body\n1,Total\n", {}, [{"id": "1", "body": "Total"}]),
        ("who,2023\nA,1\n", {}, [{"who": "A", "2023": "1"}]),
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


def test_a_number_keeps_the_zeros_that_its_format_shows(fanfold):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        book.add_worksheet("Notes").write_formula("A1", "=1+1", value="")
        sheet = book.add_worksheet("Data")
        sheet.write_row("AA3", ["n", "zip"])
        sheet.write("AA4", 7)
        sheet.write("AB4", 2134, book.add_format({"num_format": "00000"}))
    assert items_read(fanfold, "t.xlsx", data.getvalue(), sheet="Data") == [{"n": "7", "zip": "02134"}]


REFUSALS = [
    ("t.csv", "id,body\n1,a\n2,b, c\n3,d\n4,e\n", {}, "row 3 has 3 cells"),
    ("t.csv", 'id,body\n1,a\n2,"b\n3,c\n', {}, "row 3 has a quote"),
    ("t.csv", "id,body\n1,a,x\n2,b,y\n", {}, "row 1.* or row 2.*--header-row"),
    ("t.csv", "1,a\n2,b\n", {}, "row 1 has '1', which looks like an item's.*0 for none"),
    ("t.csv", "name\nLee, Ann\nRoe, Bo\n", {}, "could be one column.*--delimiter none or --header-row 2"),
    ("t.csv", "Tickets\n\nbody\nA\nB\n", {}, "row 1, or row 3 with a title"),
    ("t.csv", "body,\na,\nb,\nc,seen\nd,seen\ne,seen\n", {}, "row 1, with 1 cell.s., or row 4"),
    ("t.csv", "Tickets,\nwho,notes\nA,\nB,\nC,\n", {}, "row 1, or row 2 with a title above"),
    ("t.csv", "who,n\n" + "A,1\nSubtotal,1\n" * 101, {}, "So do many more. Remove them"),
    ("t.csv", "It crashes.\nIt hangs.\n", {}, "looks like a title or an item"),
    ("t.csv", "Who,,Sums\nid,name,cost\n1,a,2\n", {}, "row 1, or row 2 with a title"),
    ("t.csv", "who,n\nA,1\nTotal,9\n", {}, "row 3 .Total, 9. looks like totals.*--skip-rows 3.*--skip-rows 0"),
    ("t.csv", "firm,at,n\nShell,UK,3\nBP,UK,2\nTotal,,4\n", {}, "row 4 .Total, 4. looks like totals"),
    ("t.csv", "who,at\nAnn,E\nBo,W\n,\nMary Ann,\n", {}, "row 5 .Mary Ann. looks like a footnote"),
    ("t.csv", "who,at\nAnn,E\nBo,W\n,\nStill to ask,\nCy,\n", {}, "row 5 .Still to ask. looks like a footnote"),
    ("t.csv", "who,at\r\r\nAnn,E\r\r\nBo,W\r\r\nEd de Wit,\r\r\n", {}, "Ed de Wit. looks like a footnote"),
    ("t.csv", "page\nHome|Acme\nAbout|Acme\nBlog\nShop\n", {"delimiter": "|"}, "could be row 1, or row 2"),
    ("t.csv", "who,n\nA,1\nB,2\nC,4\n,7\n", {}, "row 5 .7. looks like totals"),
    ("t.csv", "who,at,n\nA,E,1\nE Total,,1\nB,W,2\nTotal,,3\n", {}, "--skip-rows 3,5. If it is, add --skip-rows 5"),
    ("t.csv", "who,n\n,kg\nA,1\nB,2\n", {}, "row 2 .kg. looks like units"),
    ("t.csv", "id,body\n1,a\n2,b\n(2 rows)\n", {}, "row 4 .* looks like a footnote"),
    ("t.csv", "id\n1\n", {"skip_rows": "4-2"}, "--skip-rows takes"),
    ("t.csv", "a\n" * 6000 + "," * 9000 + "a", {"header_row": 0, "delimiter": ","}, "over 50,000,000 cells"),
    ("t.txt", "café\n".encode() + b"cut \xc3\n", {}, "not text in UTF-8 at line 2"),
    ("t.txt", "Привет\n".encode("cp1251"), {}, "not text in UTF-8 at line 1"),
    ("t.xlsx", workbook(A=[["id", "body"], [1, "=A2"]]), {}, "never calculated"),
    ("t.xlsx", workbook(A=TABLE).replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\x7f"), {}, "zip file version"),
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


def test_a_row_of_totals_is_not_paid_for(fanfold, server):
    save(fanfold, "t.xlsx", workbook(A=[["id", "body", "cost"], ["A", "one", 2], ["B", "two", 3], ["Total", None, 5]]))
    assert "skipped row 4 (totals)" in fanfold("map", "Say {id}", "--items", "t.xlsx").err
    assert sorted(server.prompts_since(0)) == ["Say A", "Say B"]


@pytest.mark.parametrize("items", [["--items", "t.csv"], ["--glob", "*.csv"]])
def test_plain_items_need_none_of_the_slow_libraries(fanfold, items):
    save(fanfold, "t.csv", "id,body\n1,a\n")
    save(fanfold, "fanfold.toml", 'model = "echo"')
    imports = fanfold("map", "{item}", *items, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "msgspec" in imports
    assert [name for name in ("bs4", "clevercsv", "calamine", "pydantic_ai") if name in imports] == []


def test_standard_input_is_stored_so_that_a_resume_needs_none(fanfold):
    fanfold.workflow("return run.items()")
    options = ("--items-format", "csv", "--delimiter", ":", "--skip-rows", "9")
    with save(fanfold, "piped", delimited([*TITLED, ["The end"]], delimiter=":")).open("rb") as piped:
        done = fanfold("run", "flow.py", "--items", "-", *options, stdin=piped)
    assert done.json == TICKETS
    assert "row 3 is the header (ID, Customer Name, Body)" in done.err
    assert fanfold("run", "--resume", "last").json == TICKETS
