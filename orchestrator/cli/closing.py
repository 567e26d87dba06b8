"""What a run that had items says last: a sample's answers and projection, and how to get the table."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from evidence.documents import Result
from evidence.errors import Refused
from evidence.items import key_of
from evidence.presentation import result_text
from evidence.queries.export import Table, table_of
from evidence.queries.sample import project_whole
from evidence.run_folder import RunFolder
from orchestrator.cli.terminal import one_line
from orchestrator.cli.wording import projection_text, rest_advice, sample_text

_ANSWERS_SHOWN = 20


def closing_lines(run: RunFolder, result: Result) -> Iterator[str]:
    """The run has ended already, so evidence that can't be read here must not change its exit code."""
    with suppress(Refused, OSError):
        has_rows = run.endings.stat().st_size > 0
        if sample := run.launch.sample:
            yield f"\nThis was a sample: {sample_text(sample)}."
            if has_rows:
                yield from _answer_lines(table_of(run.lineage(), result.status), sample.items)
            if whole := project_whole(run, result):
                yield f"All {sample.total:,} would take {projection_text(whole)}."
            yield rest_advice(run.id)
        if has_rows:
            yield f"For a row for each item: fanfold export {run.id} -o answers.csv"


def _answer_lines(table: Table, size: int) -> Iterator[str]:
    items = table.items
    for row, state in islice(zip(items.rows(), table.states, strict=True), min(size, _ANSWERS_SHOWN)):
        name = key_of(row, items.key) if items.key else " | ".join(map(str, row.values()))
        cause = f" ({state.ending.cause})" if state.ending and state.ending.cause else ""
        has_answer = state.ending and state.ending.status == "completed" and state.status != "outdated"
        answer = result_text(state.value) if has_answer else f"{state.status}{cause}"
        yield f"  {one_line(name, 50)}  ->  {one_line(answer, 200)}"
    if size > _ANSWERS_SHOWN:
        yield f"  and {size - _ANSWERS_SHOWN:,} more"
