"""Commands that start and end processes."""

import shlex
import signal
from contextlib import suppress

import click

from evidence.project import Project
from orchestrator.cli.brokers import broker_options, given_broker, reachable_broker
from orchestrator.cli.terminal import project_option, show, tell
from orchestrator.engine import checks
from orchestrator.engine.spec import DEFAULT_QUEUE
from orchestrator.fleet import standing
from orchestrator.fleet.flower import DEFAULT_TASKS
from orchestrator.fleet.redis_server import LOOPBACK
from orchestrator.launch.options import DEFAULT_PROCESS_SLOTS, DEFAULT_SLOTS, MOST_IN_FLIGHT, MOST_WORKERS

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


@click.command()
@click.option("--workers", type=click.IntRange(0, MOST_WORKERS), default=2, show_default=True, help="Worker processes.")
@click.option("--listen", metavar="HOST", help="This machine's address, for workers elsewhere. Default: loopback.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Redis's port. Default: a free one.")
@slots_option
@process_slots_option
@project_option
def up(workers: int, listen: str | None, port: int, slots: int, process_slots: int | None, project: Project) -> None:
    """Start a Redis, workers and a server for this project. Its runs use them until `fanfold down`."""
    from orchestrator.launch.settings import read_settings

    if read_settings(project).broker:
        tell("A broker is set, in $FANFOLD_BROKER or the settings, and runs will use that one. Unset it to use this.")
    host = LOOPBACK if listen is None else listen
    if standing.up(project, standing.Wish(workers, slots, _process_slots(project, process_slots), host, port)):
        show(f"Redis, {workers} worker(s) and a server for detached runs are up, with the keys in this environment.")
    else:
        show("The cluster is up already. Change its size with `fanfold scale N`; anything else needs `fanfold down`.")
    show(f"The broker's URL is in {standing.url_file(project)}")
    if listen is not None and standing.wish_of(project).host == listen:
        paths = ["--project", str(project.root), "--broker-file", str(standing.url_file(project))]
        show("To join from a machine that mounts the project, run this there, with its own path to it:")
        show(f"  {shlex.join(['fanfold', 'worker', *paths])}")
    show("Watch: fanfold flower    End: fanfold down")


@click.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a bad number, not a bad option
@click.argument("workers", metavar="N", type=click.IntRange(0, MOST_WORKERS))
@project_option
def scale(workers: int, project: Project) -> None:
    """Give `fanfold up` N workers. Those that leave finish their calls first."""
    before = standing.scale(project, workers)
    leaving = f" {before - workers} more will exit once their calls have ended." if before > workers else ""
    show(f"{workers} worker(s) take calls.{leaving}")


@click.command()
@project_option
def down(project: Project) -> None:
    """End what `fanfold up` started. Calls in flight get 30 s to finish."""
    from evidence.submissions import list_submissions

    show("The cluster is down." if standing.down(project) else "No cluster was up.")
    for submission in list_submissions(project):
        if not submission.closed() and not submission.is_being_tried():
            show(f"The detached run {submission.id} goes on at the next `fanfold up`, unless you stop it.")


@click.command()
@broker_options
@project_option
def serve(broker: str | None, broker_file: str | None, project: Project) -> None:
    """Run this project's detached runs, and resume those that were interrupted, until Ctrl-C."""
    from orchestrator.fleet.serve import Serving
    from orchestrator.launch.settings import read_settings

    # `fanfold up`'s URL may change, so each run looks that one up for itself.
    is_named = given_broker(broker, broker_file) is not None or read_settings(project).broker
    Serving(project, reachable_broker(project, broker, broker_file) if is_named else None).run()


@click.command()
@broker_options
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
def worker(slots: int, process_slots: int | None, queues: list[str], project: Project, **broker: str | None) -> None:
    """Execute this project's calls. SIGTERM or Ctrl-C lets those in flight finish."""
    from orchestrator.launch.needs import probe_of
    from workers.cluster.process import WorkerProcess
    from workers.probing import lacks_for

    names = sorted({checks.queue(name) for name in queues})
    url = reachable_broker(project, **broker)
    for name, lack in lacks_for(probe_of(project)[0]).items():
        tell(f"This worker will leave calls that need the {name} to others. {lack}")
    WorkerProcess(project, url, slots, _process_slots(project, process_slots), names).run()


@click.command()
@broker_options
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on. It speaks plain HTTP.")
@click.option("--port", type=click.IntRange(0, 65535), default=5555, show_default=True, help="0 takes a free one.")
@click.option("--max-tasks", type=click.IntRange(1), default=DEFAULT_TASKS, show_default=True, help="Calls to keep.")
@project_option
def flower(host: str, port: int, max_tasks: int, project: Project, **broker: str | None) -> None:
    """Watch the cluster's calls in Flower, until Ctrl-C."""
    from orchestrator.fleet.flower import USER, password_file, serve_flower

    def announce(url: str) -> None:
        show(f"Flower is at {url}\nLog in as {USER}, with the password in {password_file(project)}")

    if not host:
        raise click.UsageError("--host is empty. For every address, give 0.0.0.0.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve_flower(project, reachable_broker(project, **broker), host, port, max_tasks, announce)


COMMANDS = [up, scale, down, serve, worker, flower]
