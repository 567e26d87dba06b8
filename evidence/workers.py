"""What each worker says about itself, in a file beside its heartbeat."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evidence.documents import FORMAT
from evidence.files import write_whole
from evidence.project import Project
from evidence.pulse import remove_if_dead, seems_alive


class WorkerInfo(Struct, kw_only=True):
    """Every version of Fanfold must be able to read this from every other: add fields with defaults."""

    name: str
    host: str
    pid: int
    version: str
    format: int = FORMAT  # of the records that it reads and writes
    root: str  # where it has the project mounted
    slots: int
    process_slots: int
    queues: list[str]
    in_flight: int = 0  # calls in its hands, within the last second
    processes_in_flight: int = 0  # those of them that take a process slot
    draining: bool = False
    turns_away: dict[str, str] = {}  # why it leaves calls to other workers, by run
    alive: bool = True  # set by the reader, from the heartbeat


def _path(project: Project, worker: str) -> Path:
    return project.worker_heartbeats / f"{worker}.json"


def publish_worker(project: Project, info: WorkerInfo) -> None:
    write_whole(_path(project, info.name), msgspec.json.encode(info) + b"\n")


def read_worker(project: Project, worker: str) -> WorkerInfo | None:
    with suppress(OSError, ValueError):  # it has just left
        info = msgspec.json.decode(_path(project, worker).read_bytes(), type=WorkerInfo)
        info.alive = seems_alive(project.worker_heartbeat(worker))
        return info
    return None


def list_workers(project: Project) -> list[WorkerInfo]:
    """By name. One that was killed stays, as not alive, until a worker starts or a cluster ends on its machine."""
    found = (read_worker(project, path.stem) for path in sorted(project.worker_heartbeats.glob("*.json")))
    return [info for info in found if info]


def forget_worker(project: Project, worker: str) -> None:
    _path(project, worker).unlink(missing_ok=True)


def forget_dead_workers(project: Project) -> None:
    """Only those that are proved dead: a silent one on another machine may wake."""
    for path in project.worker_heartbeats.glob("*.json"):
        remove_if_dead(heartbeat := project.worker_heartbeat(path.stem))
        if not heartbeat.exists():
            forget_worker(project, path.stem)
