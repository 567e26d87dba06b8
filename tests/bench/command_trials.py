"""Trials of the installed command. Its start counts, since a user waits for that too."""

import csv
from pathlib import Path

from tests.bench.drivers.protocol import CONCURRENCY, items
from tests.bench.driving import check_answers
from tests.bench.meter import Sample, measure
from tests.bench.workload import Trial
from tests.support.sandbox import Done, Sandbox

FANOUT = Path(__file__).with_name("flows") / "fanout.py"


def table_rows(rows: int) -> tuple[str, str]:
    return f"`map`, {rows:,} rows", f"`export`, {rows:,} rows"


def mapping_and_exporting(rows: int) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        table = [[f"T-{number}", body] for number, body in enumerate(items(rows))]
        with (sandbox.root / "tickets.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", "body"], *table])
        options = ["--items", "tickets.csv", "--model", "echo", "--concurrency", CONCURRENCY]
        mapped = timed(sandbox, rows, "map", "{body}", *options)[0]
        exported = timed(sandbox, rows, "export", "last", "--format", "csv", "-o", "out.csv")[0]
        with (sandbox.root / "out.csv").open(newline="", encoding="utf-8-sig") as file:
            _, *found = csv.reader(file)
        assert [row[:2] for row in found] == table, "the export lost or changed the table's own columns"
        check_answers([row[2] for row in found], rows)
        return dict(zip(table_rows(rows), (mapped, exported), strict=True))

    return trial


def timed(sandbox: Sandbox, calls: int, *arguments: object) -> tuple[Sample, Done]:
    # A wait with a time limit would poll, and add up to 50 ms.
    sample = measure(calls, lambda: sandbox.start(*arguments).process.wait())
    return sample, sandbox.started[-1].wait(0)


def counting(flow: str, count: int, name: str) -> Trial:
    """A workflow that does `count` things, and returns how many went right."""

    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        sample, done = timed(sandbox, count, "run", FANOUT.with_name(flow), "--model", "echo", "--", count)
        assert done.json == count, done.out
        return {name: sample}

    return trial
