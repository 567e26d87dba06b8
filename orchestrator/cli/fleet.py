"""Commands that start and end processes."""

import signal
from contextlib import suppress

import click

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.cli.terminal import project_option, show
from orchestrator.engine import checks
from orchestrator.engine.spec import DEFAULT_QUEUE
from orchestrator.fleet import standing
from orchestrator.launch.options import DEFAULT_PROCESS_SLOTS, DEFAULT_SLOTS, MOST_IN_FLIGHT, MOST_WORKERS

broker_option = click.option(
    "--broker", metavar="URL", help="Default: $FANFOLD_BROKER, the setting, or `fanfold up`'s."
)
slots_option = click.option(
    "--slots",
    type=click.IntRange(1, MOST_IN_FLIGHT),
    default=DEFAULT_SLOTS,
    show_default=True,
    help="Calls at once on a worker.",
)
process_slots_option = click.option(
    "--process-slots",
    type=click.IntRange(1, MOST_IN_FLIGHT),
    help=f"Commands and coding agents at once on a worker. Default: the setting, or {DEFAULT_PROCESS_SLOTS}.",
)


def _process_slots(project: Project, given: int | None) -> int:
    from orchestrator.launch.settings import read_settings

    return given or read_settings(project).process_slots or DEFAULT_PROCESS_SLOTS


def _reachable_broker(project: Project, given: str | None) -> str:
    from orchestrator.launch.place import configured_broker
    from orchestrator.launch.settings import read_settings
    from workers.cluster.connections import check_reachable

    url = configured_broker(project, read_settings(project), given)
    if url is None:
        raise Refused("no-broker", "No broker is set. Start one with `fanfold up`, or give --broker URL.")
    check_reachable(url)
    return url


@click.command()
@click.option("--workers", type=click.IntRange(1, MOST_WORKERS), default=2, show_default=True, help="Worker processes.")
@slots_option
@process_slots_option
@project_option
def up(workers: int, slots: int, process_slots: int | None, project: Project) -> None:
    """Start a Redis and workers for this project. Its runs use them until `fanfold down`."""
    if standing.up(project, workers, slots, _process_slots(project, process_slots)):
        show(f"Redis and {workers} worker(s) are up, with the keys in this environment.")
    else:
        show("The cluster is up already. To change it, run `fanfold down` first.")
    show(f"The broker's URL is in {standing.url_file(project)}\nWatch: fanfold flower    End: fanfold down")


@click.command()
@project_option
def down(project: Project) -> None:
    """End what `fanfold up` started. Calls in flight get 30 s to finish."""
    show("The cluster is down." if standing.down(project) else "No cluster was up.")


@click.command()
@broker_option
@slots_option
@process_slots_option
@click.option(
    "--queue",
    "queues",
    multiple=True,
    default=[DEFAULT_QUEUE],
    metavar="NAME",
    help='Take calls from this queue, and not from "default". May be repeated.',
)
@project_option
def worker(broker: str | None, slots: int, process_slots: int | None, queues: list[str], project: Project) -> None:
    """Execute this project's calls. SIGTERM or Ctrl-C lets those in flight finish."""
    from workers.cluster.process import WorkerProcess

    names = sorted({checks.queue(name) for name in queues})
    WorkerProcess(
        project, _reachable_broker(project, broker), slots, _process_slots(project, process_slots), names
    ).run()


@click.command()
@broker_option
@click.option("--port", type=click.IntRange(0, 65535), default=5555, show_default=True, help="On loopback.")
@project_option
def flower(broker: str | None, port: int, project: Project) -> None:
    """Watch the cluster's calls in Flower, until Ctrl-C."""
    from orchestrator.fleet.flower import USER, password_file, serve_flower

    def announce(url: str) -> None:
        show(f"Flower is at {url}\nLog in as {USER}, with the password in {password_file(project)}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve_flower(project, _reachable_broker(project, broker), port, announce)


COMMANDS = [up, down, worker, flower]
