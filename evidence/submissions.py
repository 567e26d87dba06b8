"""Detached runs: what was submitted, each try at it, and the `serve` processes that make those tries.

A try is a process that begins the run or resumes it. Its file can be created only once, which is what keeps two
servers from running one run.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence.documents import FORMAT, read_document, write_document
from evidence.errors import Damaged
from evidence.files import exists_now
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.run_folder import RunFolder


class Order(Struct, kw_only=True):
    """It holds no secret: keys and the broker's password come from the process that runs it."""

    format: int = FORMAT
    run_dir: str  # of the first try. Paths are relative to the project if they lie inside
    target: str
    folder: str  # the submitter's current one
    workspace: str
    sources: dict[str, str]
    options: dict[str, Any]
    broker: str | None  # without its password, if the submitter named one


class Try(Struct):
    run_id: str
    heartbeat: str  # a file's name in the submission's folder


class Reason(Struct):
    """Why a try ended without a crash, or why no more will be made."""

    code: str
    message: str


class Server(Struct):
    name: str
    host: str
    version: str
    broker: str | None  # without its password

    def can_begin(self, submission: "Submission") -> bool:
        """A broker that the submitter named is taken as given."""
        return submission.order.broker in (None, self.broker)


class Submission:
    def __init__(self, project: Project, run_id: str) -> None:
        self.id = run_id
        self.path = submissions_folder(project) / run_id
        self.order_path = self.path / "submission.json"
        self.items_path = self.path / "items.json"  # until the run has its own copy
        self.output = self.path / "output.log"
        self._project = project

    @cached_property
    def order(self) -> Order:
        return read_document(self.order_path, Order)

    @property
    def run(self) -> RunFolder:
        return RunFolder(self._project.root / self.order.run_dir)

    def has_begun(self) -> bool:
        return exists_now(self.run.launch_path)

    def claim(self, number: int, attempt: Try) -> bool:
        try:
            write_document(self.path / f"try-{number}.json", attempt, exclusive=True)
        except FileExistsError:
            return False
        return True

    def tries(self) -> list[Try]:
        found: list[Try] = []
        while exists_now(path := self.path / f"try-{len(found)}.json"):
            found.append(read_document(path, Try))
        return found

    def is_being_tried(self) -> bool:
        return any(seems_alive(self.path / attempt.heartbeat) for attempt in self.tries()[-1:])

    def excuse(self, number: int, reason: Reason) -> None:
        write_document(self.path / f"try-{number}.excuse.json", reason)

    def excuse_of(self, number: int) -> Reason | None:
        return _read_reason(self.path / f"try-{number}.excuse.json")

    def close(self, reason: Reason) -> None:
        """The first reason stands."""
        with suppress(FileExistsError):
            write_document(self.path / "closed.json", reason, exclusive=True)

    def closed(self) -> Reason | None:
        return _read_reason(self.path / "closed.json")


def _read_reason(path: Path) -> Reason | None:
    return read_document(path, Reason) if exists_now(path) else None


def submissions_folder(project: Project) -> Path:
    return project.home / "fleet" / "submissions"


def list_submissions(project: Project) -> list[Submission]:
    return [
        Submission(project, path.parent.name) for path in sorted(submissions_folder(project).glob("*/submission.json"))
    ]


def submission_of(project: Project, run: RunFolder) -> Submission | None:
    """None unless `run` was detached, or is a server's resume of such a run."""
    for member in reversed(run.lineage()):
        submission = Submission(project, member.id)
        if run.id in [attempt.run_id for attempt in submission.tries()]:
            return submission
    return None


def servers_folder(project: Project) -> Path:
    return project.home / "fleet" / "servers"


def keeper_heartbeat(project: Project) -> Path:
    """That of `fanfold up`, which replaces its server when it dies."""
    return project.home / "fleet" / "up.beat"


def live_servers(project: Project) -> list[Server]:
    found = []
    for path in sorted(servers_folder(project).glob("*.json")):
        with suppress(Damaged):  # it has just left
            if seems_alive(path.with_suffix(".beat")):
                found.append(read_document(path, Server))
    return found
