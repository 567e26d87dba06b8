"""Commands that start and end processes."""

import signal
from contextlib import suppress

import click

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.cli.terminal import project_option, show
from orchestrator.fleet import standing
from orchestrator.launch.options import DEFAULT_SLOTS, MOST_IN_FLIGHT, MOST_WORKERS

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
@project_option
def up(workers: int, slots: int, project: Project) -> None:
    """Start a Redis and workers for this project. Its runs use them until `fanfold down`."""
    if standing.up(project, workers, slots):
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
@project_option
def worker(broker: str | None, slots: int, project: Project) -> None:
    """Execute this project's calls. SIGTERM or Ctrl-C lets those in flight finish."""
    from workers.cluster.process import WorkerProcess

    WorkerProcess(project, _reachable_broker(project, broker), slots).run()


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
