"""Trials of the installed command. Its start counts, since a user waits for that too."""

import csv
from pathlib import Path

from tests.bench.drivers.protocol import CONCURRENCY, items
from tests.bench.driving import check_answers
from tests.bench.meter import Sample, measure
from tests.bench.trials import Trial
from tests.support.sandbox import Done, Sandbox

RESUME, STATUS_OF_FIRST, STATUS_OF_RESUME = "`run --resume`", "`status` of the first run", "`status` of the resume"
_FANOUT = Path(__file__).with_name("flows") / "fanout.py"


def replaying(calls: int) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        sandbox.items(items(calls))
        options = ["--items", "items.txt", "--model", "echo", "--concurrency", CONCURRENCY]
        first = _timed(sandbox, calls, "run", _FANOUT, *options)[1].run_id
        samples = {RESUME: _timed(sandbox, calls, "run", "--resume", first)[0]}
        result = sandbox.result()
        check_answers(result["result"], calls)
        assert (result["replay"]["replayed_calls"], result["replay"]["fresh_calls"]) == (calls, 0), result["replay"]
        for name, run in ((STATUS_OF_FIRST, first), (STATUS_OF_RESUME, result["run_id"])):
            samples[name], status = _timed(sandbox, calls, "status", run)
            assert f"{calls:,} completed" in status.out, status.out
        return samples

    return trial


def table_rows(rows: int) -> tuple[str, str]:
    return f"`map`, {rows:,} rows", f"`export`, {rows:,} rows"


def mapping_and_exporting(rows: int) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        table = [[f"T-{number}", body] for number, body in enumerate(items(rows))]
        with (sandbox.root / "tickets.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", "body"], *table])
        options = ["--items", "tickets.csv", "--model", "echo", "--concurrency", CONCURRENCY]
        mapped = _timed(sandbox, rows, "map", "{body}", *options)[0]
        exported = _timed(sandbox, rows, "export", "last", "--format", "csv", "-o", "out.csv")[0]
        with (sandbox.root / "out.csv").open(newline="", encoding="utf-8-sig") as file:
            _, *found = csv.reader(file)
        assert [row[:2] for row in found] == table, "the export lost or changed the table's own columns"
        check_answers([row[2] for row in found], rows)
        return dict(zip(table_rows(rows), (mapped, exported), strict=True))

    return trial


def _timed(sandbox: Sandbox, calls: int, *arguments: object) -> tuple[Sample, Done]:
    # A wait with a time limit would poll, and add up to 50 ms.
    sample = measure(calls, lambda: sandbox.start(*arguments).process.wait())
    return sample, sandbox.started[-1].wait(0)


def counting(flow: str, count: int, name: str) -> Trial:
    """A workflow that does `count` things, and returns how many went right."""

    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        sample, done = _timed(sandbox, count, "run", _FANOUT.with_name(flow), "--model", "echo", "--", count)
        assert done.json == count, done.out
        return {name: sample}

    return trial
