"""The project's standing cluster: `fanfold up`, `scale` and `down`. They talk to its keeper through files.

The keeper runs for as long as the file with the broker's URL exists.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evidence.documents import read_document, write_document
from evidence.errors import BrokerAway, Damaged, Refused
from evidence.files import make_folder
from evidence.project import Project
from evidence.pulse import is_alive
from evidence.submissions import keeper_heartbeat, live_servers
from evidence.workers import forget_dead_workers, list_workers

DRAIN_SECONDS = 30.0
URL_FILE = "broker-url"
_READY_SECONDS = 120.0


class Wish(Struct):
    """What the user asked for."""

    workers: int
    slots: int
    process_slots: int
    host: str
    port: int


class Kept(Struct):
    """What the keeper has made of it."""

    workers: int
    pids: list[int]


def wish_file(project: Project) -> Path:
    return project.home / "fleet" / "wish.json"


def kept_file(project: Project) -> Path:
    return project.home / "fleet" / "kept.json"


def url_file(project: Project) -> Path:
    return project.secrets / URL_FILE


def wish_of(project: Project) -> Wish:
    return read_document(wish_file(project), Wish)


def is_up(project: Project) -> bool:
    return is_alive(keeper_heartbeat(project))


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
    if not is_up(project):
        raise Refused(
            "broker-unreachable",
            "The cluster that `fanfold up` started is gone. Start it again with `fanfold up`, "
            "or clear it with `fanfold down` to run embedded.",
        )
    return url


def up(project: Project, wish: Wish) -> bool:
    """Returns once every worker listens and the server is ready. False if it was up already."""
    from orchestrator.fleet.local import fleet_log
    from orchestrator.fleet.redis_server import Address, redis_program

    if is_up(project):
        return False
    redis_program()
    Address(wish.host, wish.port).bound()
    project.prepare()
    _clear(project)
    write_document(wish_file(project), wish)
    make_folder(fleet_log(project).parent)
    command = [sys.executable, "-P", "-m", "orchestrator.fleet.keeper", str(project.root)]
    with fleet_log(project).open("ab") as log:
        keeper = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    try:
        _await_workers(project, wish.workers, lambda: keeper.poll() is None)
    except BaseException:
        keeper.terminate()
        keeper.wait()
        raise
    return True


def scale(project: Project, workers: int) -> int:
    """Returns the number before, once new workers listen. Those that leave finish their calls in their own time."""
    if not is_up(project):
        raise Refused(
            "no-cluster",
            "`fanfold scale` changes the workers of `fanfold up`, which isn't running. Start it, or add "
            "workers to your own broker with `fanfold worker`, and end them with SIGTERM.",
        )
    before = wish_of(project)
    write_document(wish_file(project), msgspec.structs.replace(before, workers=workers))
    _await_workers(project, workers, lambda: is_up(project))
    return before.workers


def down(project: Project) -> bool:
    """Returns once its processes have gone. False if it wasn't up."""
    was_up = is_up(project)
    url_file(project).unlink(missing_ok=True)
    deadline = time.monotonic() + 2 * DRAIN_SECONDS + 20  # embedded runs drain first, then the workers
    while is_up(project):
        if time.monotonic() > deadline:
            raise Refused(
                "cluster-stuck", "The cluster was told to end, but its keeper doesn't answer. Is it suspended?"
            )
        time.sleep(0.05)
    _clear(project)
    return was_up


def _await_workers(project: Project, workers: int, keeper_lives: Callable[[], bool]) -> None:
    from orchestrator.fleet.local import fleet_log

    deadline = time.monotonic() + _READY_SECONDS + workers
    while keeper_lives() and time.monotonic() < deadline:
        if wish_of(project).workers != workers:
            raise Refused("rescaled", "Another `fanfold scale` has overtaken this command. See: fanfold doctor")
        if _is_ready(project, workers):
            return
        time.sleep(0.1)
    raise Refused("cluster-failed", f"The workers didn't start. The cluster's output is in {fleet_log(project)}.")


def _is_ready(project: Project, workers: int) -> bool:
    from workers.cluster.looks import listening_workers

    with suppress(Damaged, BrokerAway):  # the keeper has yet to write its file, or to start Redis
        kept = read_document(kept_file(project), Kept)
        if kept.workers == len(kept.pids) == workers and live_servers(project) and (url := standing_broker(project)):
            listening = listening_workers(url)
            return {info.pid for info in list_workers(project) if info.name in listening}.issuperset(kept.pids)
    return False


def _clear(project: Project) -> None:
    for path in (keeper_heartbeat(project), kept_file(project)):
        path.unlink(missing_ok=True)
    forget_dead_workers(project)
