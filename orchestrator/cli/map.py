"""`fanfold map`."""

from pathlib import Path
from typing import Any

import click

from orchestrator.cli.run import run

_OWN = [
    click.Argument(["template"]),
    click.Option(["--choice"], metavar="A,B", help="Each answer is one of these."),
    click.Option(["--schema"], metavar="FILE", help="Each answer fits this JSON Schema."),
]
_OF_RUN = [
    option
    for option in run.params
    if isinstance(option, click.Option) and option.name not in ("input_json", "expect_sha256")
]


@click.command("map", params=[*_OWN, *_OF_RUN], context_settings={"allow_extra_args": True})
@click.pass_context
def map_command(
    context: click.Context, /, template: str, choice: str | None, schema: str | None, **options: Any
) -> int:
    """Put each item through one prompt, such as 'Classify: {body}'.

    A placeholder is a column's name, {item} for a line, or {path} and {content} with --glob.
    """
    from orchestrator.launch.mapping import MAP_TARGET, map_input

    if context.args:
        context.fail(f"Unexpected {context.args[0]!r}. Put the template, and any --glob pattern, in quotes.")
    choices = None if choice is None else [word.strip() for word in choice.split(",")]
    text = map_input(template, choices, None if schema is None else Path(schema))
    code: int = context.invoke(run, target=MAP_TARGET, input=text, **options)
    return code


COMMANDS = [map_command]
