"""The entry point: exit codes, and one message for anything refused."""

import os
import sys

import click

from evidence.errors import FanfoldError
from orchestrator.cli import agents, authoring, continuing, controls, dashboard, export, fleet, reports, run, upkeep
from orchestrator.cli import map as mapping
from orchestrator.cli.completion import add_completion
from orchestrator.cli.terminal import emit_json, tell


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fanfold")
@click.option("--project", metavar="DIR", help="The project, for whichever command follows.")
def fanfold(project: str | None) -> None:
    """Run large fan-outs of LLM agents, and never pay for an answer twice.

    RUN is a run's id, a unique suffix of one, or "last".
    """


for module in (run, mapping, reports, export, continuing, controls, authoring, agents, fleet, dashboard, upkeep):
    for command in module.COMMANDS:
        fanfold.add_command(command)
add_completion(fanfold)


def main() -> None:
    try:
        code = fanfold.main(prog_name="fanfold", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = 2
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        code = _refuse(
            "bad-option", f"{error.format_message()} See: {context.command_path if context else 'fanfold'} --help"
        )
    except FanfoldError as error:
        code = _refuse(error.code, str(error))
    except (click.Abort, KeyboardInterrupt):
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)


def _refuse(code: str, message: str) -> int:
    options = sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None]
    if "--json" in options and not {"run", "map", "continue"}.isdisjoint(options):
        emit_json({"event": "workflow_rejected", "code": code, "message": message})
    tell(f"fanfold: {message}")
    return 2
