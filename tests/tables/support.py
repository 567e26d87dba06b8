"""What the tests of items and tables share."""

import csv
import io
import json

import openpyxl

from orchestrator import launch, workflow

HEADER = ["ID", "Customer Name", "Body"]
ROWS = [
    ["007", "Zoë Müller", "The café app crashes, again"],
    ["12345678901234567890", "Bob O'Neil", "Why is it €5?\nSecond line"],
    ["3", "", 'He said "no"; twice {body}'],
]
TICKETS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]

BY_BODY = 'return await run.pipeline(run.items(), lambda row: run.agent(row["body"], label="work"))'


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def save(fanfold, name, content):
    path = fanfold.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def go(fanfold, function, **options):
    """In this process, for tests with too many cases to start a command for each."""
    return launch(workflow(function), project=fanfold.root, **options)


def items_read(fanfold, name, content, **options):
    async def flow(run):
        return run.items()

    return go(fanfold, flow, items=save(fanfold, name, content), **options).result


def exported(fanfold, run="last"):
    return [json.loads(line) for line in fanfold("export", run, "--format", "jsonl").out.splitlines()]


def column(rows, name):
    return [row[name] for row in rows]


def has_no_runs(fanfold):
    return not (fanfold.root / ".fanfold" / "runs").exists()
