"""logs/errors.jsonl: an index of a project's failed runs. Best effort, since each run's own evidence says more."""

import time
from contextlib import suppress

import msgspec

from evidence.documents import Failure
from evidence.project import Project

_ROTATE_BYTES = 2**20
_MESSAGE_CHARACTERS = 1000


def log_failure(project: Project, run_id: str, failure: Failure) -> None:
    path = project.home / "logs" / "errors.jsonl"
    brief = msgspec.structs.replace(failure, message=failure.message[:_MESSAGE_CHARACTERS], traceback=None)
    line = msgspec.json.encode({"at": time.time(), "run_id": run_id, **msgspec.structs.asdict(brief)})
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        if path.exists() and path.stat().st_size > _ROTATE_BYTES:
            path.replace(path.with_suffix(".1.jsonl"))
        with path.open("ab") as log:
            log.write(line + b"\n")
