"""The command line's options for items."""

import click

from orchestrator.cli.terminal import Command
from orchestrator.launch.item_options import ITEM_FORMATS

_OPTIONS = (
    click.option("--items", metavar="FILE", help="Lines of text, JSONL, JSON, CSV, TSV or xlsx; - is standard input."),
    click.option("--glob", metavar="PATTERN", help="Files as items, such as 'src/**/*.py', in quotes."),
    click.option("--key", metavar="COLUMN", help="The column that names each row."),
    click.option("--items-format", metavar="FORMAT", help=f"{', '.join(ITEM_FORMATS)}. Default: by the file's name."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, if several have data."),
    click.option("--header-row", type=int, metavar="N", help="The row that names the columns; 0 for none."),
    click.option("--skip-rows", metavar="ROWS", help="The rows that are no items, as in 2,41-43; 0 for none."),
    click.option("--delimiter", metavar="CHARACTER", help="What separates a table's cells; also tab or none."),
    click.option("--sample", type=int, metavar="N", help="Run the first N items, and project the whole."),
    click.option("--all", is_flag=True, help="With --resume, go on from a sample to all the items."),
)


def item_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
