"""`fanfold export`."""

import shutil
import sys
from pathlib import Path
from typing import IO

import click

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.cli.reports import run_argument
from orchestrator.cli.terminal import emit, project_option, show_lines, tell

_FORMATS = ("jsonl", "csv", "xlsx")


@click.command()
@run_argument
@click.option("--format", "kind", type=click.Choice(_FORMATS, case_sensitive=False), help="Default: FILE's, else csv.")
@click.option("-o", "--output", metavar="FILE", help="Write to this file, not to standard output.")
@project_option
def export(name: str, kind: str | None, output: str | None, project: Project) -> None:
    """Write a row for each item: its own columns, its answer, its status and its cost."""
    from evidence.queries.export import export_table
    from evidence.queries.table_files import table_file

    path = None if output in (None, "-") else Path(output or "")
    kind = _format(kind, path)
    on_terminal = path is None and sys.stdout.isatty()
    if kind == "xlsx" and on_terminal:
        raise Refused("bad-option", "An xlsx file can't be shown in a terminal. Add -o FILE.xlsx.")
    table = export_table(project, project.find_run(name))
    with table_file(table, kind, to_save=path is not None) as file:
        if path:
            _write(path, file)
        elif on_terminal:
            show_lines(line.decode().removesuffix("\n").removesuffix("\r") for line in file)
        else:
            while block := file.read(2**20):
                emit(block)
    counts = ", ".join(f"{count:,} {status}" for status, count in table.counts().most_common())
    sample = " (a sample)" if table.items.sample else ""
    state = "" if table.state == "completed" else f" The run's status is {table.state}."
    tell(f"Exported {len(table.items.values):,} row(s) of run {table.run_id}{sample}: {counts}.{state}")


def _format(given: str | None, path: Path | None) -> str:
    suffix = path.suffix.lower().removeprefix(".") if path else ""
    if given and suffix in _FORMATS and suffix != given:
        raise Refused("bad-option", f"--format {given} doesn't fit the name {path}. Change one of them.")
    if not given and suffix and suffix not in _FORMATS:
        raise Refused("bad-option", f"The name {path} doesn't tell its format. Add --format {'|'.join(_FORMATS)}.")
    return given or suffix or "csv"


def _write(path: Path, file: IO[bytes]) -> None:
    try:
        with path.open("wb") as saved:
            shutil.copyfileobj(file, saved)
    except OSError as error:
        raise Refused("unwritable-file", f"Can't write {path}: {error.strerror}. Give -o another place.") from None


COMMANDS = [export]
