"""The project's standing cluster: `fanfold up` and `fanfold down`.

Its keeper runs for as long as the file with the broker's URL exists.
"""

import signal
import subprocess
import sys
import time
from pathlib import Path

from evidence.errors import Refused
from evidence.files import make_folder
from evidence.project import Project
from evidence.pulse import Pulse, seems_alive
from evidence.workers import forget_dead_workers

DRAIN_SECONDS = 30.0
_READY_SECONDS = 60.0
_URL_FILE = "broker-url"


def _heartbeat(project: Project) -> Path:
    return project.home / "fleet" / "up.beat"


def url_file(project: Project) -> Path:
    return project.secrets / _URL_FILE


def standing_broker(project: Project) -> str | None:
    """None if the project has no standing cluster."""
    if not url_file(project).parent.is_dir():
        return None
    try:
        url = url_file(project).read_text().strip()
    except FileNotFoundError:
        return None
    except PermissionError:
        raise Refused(
            "broker-unreachable", "This project's cluster is another user's. Give --broker or --embedded."
        ) from None
    if not seems_alive(_heartbeat(project)):
        raise Refused(
            "broker-unreachable",
            "The cluster that `fanfold up` started is gone. Start it again with `fanfold up`, "
            "or clear it with `fanfold down` to run embedded.",
        )
    return url


def up(project: Project, size: int, slots: int, process_slots: int) -> bool:
    """Returns once every worker listens. False if it was up already."""
    from orchestrator.fleet.local import redis_program
    from workers.cluster.sender import BrokerAway, Sender

    if seems_alive(_heartbeat(project)):
        return False
    redis_program()
    _clear(project)
    project.prepare()
    log_path = project.home / "logs" / "fleet.log"
    make_folder(log_path.parent)
    command = [sys.executable, "-P", "-m", __name__, str(project.root), *map(str, (size, slots, process_slots))]
    with log_path.open("ab") as log:
        keeper = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    deadline = time.monotonic() + _READY_SECONDS
    try:
        while keeper.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            if url := standing_broker(project):
                sender = Sender(url, project.id, "")
                try:
                    if len(sender.listening()) >= size:
                        return True
                except BrokerAway:
                    pass
                finally:
                    sender.close()
        raise Refused("cluster-failed", f"The cluster didn't start. Its output is in {log_path}.")
    except BaseException:
        keeper.terminate()
        keeper.wait()
        raise


def down(project: Project) -> bool:
    """Returns once its processes have gone. False if it wasn't up."""
    was_up = seems_alive(_heartbeat(project))
    url_file(project).unlink(missing_ok=True)
    deadline = time.monotonic() + DRAIN_SECONDS + 10
    while seems_alive(_heartbeat(project)):
        if time.monotonic() > deadline:
            raise Refused(
                "cluster-stuck", "The cluster was told to end, but its keeper doesn't answer. Is it suspended?"
            )
        time.sleep(0.05)
    _clear(project)
    return was_up


def _clear(project: Project) -> None:
    for path in (url_file(project), _heartbeat(project)):
        path.unlink(missing_ok=True)
    forget_dead_workers(project)


def _keep(project: Project, size: int, slots: int, process_slots: int) -> None:
    from orchestrator.fleet.local import LocalFleet

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    pulse = Pulse(_heartbeat(project))
    fleet = LocalFleet(project, size, slots, process_slots)
    try:
        fleet.start()
        published = project.write_secret(_URL_FILE, f"{fleet.url}\n")
        while published.exists():
            fleet.tend()
            time.sleep(0.1)
    finally:
        url_file(project).unlink(missing_ok=True)
        fleet.stop(DRAIN_SECONDS)
        pulse.stop()


if __name__ == "__main__":
    _keep(Project(Path(sys.argv[1])), *map(int, sys.argv[2:]))
