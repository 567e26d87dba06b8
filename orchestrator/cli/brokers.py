"""How a command is told its broker."""

from pathlib import Path

import click

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.cli.terminal import Command


def broker_options(command: Command) -> Command:
    """They arrive as `broker` and `broker_file`."""
    from_file = click.option(
        "--broker-file", metavar="FILE", help="Read the URL from this file, to keep its password off the command line."
    )
    given = click.option("--broker", metavar="URL", help="Default: $FANFOLD_BROKER, the setting, or `fanfold up`'s.")
    return given(from_file(command))


def given_broker(broker: str | None, broker_file: str | None) -> str | None:
    if broker_file is None:
        return broker
    if broker is not None:
        raise Refused("bad-option", "Give only one of --broker and --broker-file.")
    try:
        return Path(broker_file).read_text(errors="replace").strip()
    except OSError as error:
        remedy = "Give a file that holds the broker's URL, and run as a user who may read it."
        shown = "the file" if "@" in broker_file else broker_file  # it may be the URL itself
        raise Refused("bad-broker", f"--broker-file: can't read {shown}: {error.strerror}. {remedy}") from None


def reachable_broker(project: Project, broker: str | None, broker_file: str | None) -> str:
    from orchestrator.launch.place import configured_broker
    from orchestrator.launch.settings import read_settings
    from workers.cluster.connections import check_reachable

    url = configured_broker(project, read_settings(project), given_broker(broker, broker_file))
    if url is None:
        raise Refused("no-broker", "No broker is set. Start one with `fanfold up`, or give --broker URL.")
    check_reachable(url)
    return url
