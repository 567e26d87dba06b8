"""Where one run keeps its evidence."""

import hashlib
import os
import secrets
import time
from functools import cached_property
from pathlib import Path

import msgspec

from evidence.documents import Launch, Result, read_document
from evidence.errors import Damaged
from evidence.files import exists_now, writing
from evidence.items import ItemList
from evidence.searching import blocks_of


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"


class _Ending(Result, kw_only=True):
    result: msgspec.Raw


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name

    @cached_property
    def runtime(self) -> Path:
        return self.path / "runtime"

    @property
    def outputs(self) -> Path:
        return self.path / "outputs"

    @property
    def launch_path(self) -> Path:
        return self.runtime / "launch.json"

    @property
    def items_path(self) -> Path:
        return self.runtime / "items.json"

    @property
    def endings(self) -> Path:
        return self.runtime / "endings.ndjson"

    @property
    def result_path(self) -> Path:
        return self.runtime / "result.json"

    @property
    def journal(self) -> Path:
        return self.runtime / "journal.ndjson"

    @cached_property
    def requests(self) -> Path:
        return self.runtime / "requests.ndjson"

    @property
    def replay(self) -> Path:
        return self.runtime / "replay.ndjson"

    @property
    def orders(self) -> Path:
        return self.runtime / "orders.ndjson"

    @property
    def workers(self) -> Path:
        return self.runtime / "workers"

    @property
    def reconciliations(self) -> Path:
        return self.runtime / "reconciled"

    def reconciliation_logs(self) -> list[Path]:
        return sorted(self.reconciliations.glob("*.ndjson"))

    def worker_logs(self) -> list[Path]:
        return sorted(self.workers.glob("*.ndjson"))

    @cached_property
    def launch(self) -> Launch:
        return read_document(self.launch_path, Launch)

    def result(self) -> Result | None:
        return read_document(self.result_path, Result) if exists_now(self.result_path) else None

    def check_log_lengths(self, result: Result | None) -> None:
        """A log that was cut short looks sound, as after a crash. But a run with a result didn't crash."""
        for name, length in result.log_lengths.items() if result else ():
            if not _has_line_end(self.runtime / name, length):
                raise Damaged(self.runtime / name, f"it once had {length} bytes of whole lines, and now has fewer")

    def ending(self) -> Result | None:
        """Its result without the workflow's value, which may be huge."""
        found = read_document(self.result_path, _Ending) if exists_now(self.result_path) else None
        return found and msgspec.structs.replace(found, result=None)

    def items_json(self) -> bytes:
        data = self.items_path.read_bytes() if self.items_path.exists() else b""
        if hashlib.sha256(data).hexdigest() != self.launch.items_sha256:
            raise Damaged(self.items_path, "it is missing, or is not what the run was given")
        return data

    def items(self) -> ItemList:
        return ItemList.decode(self.items_json())

    def has_decided(self, kind: str) -> bool:
        """Whether replay.ndjson has a record of this kind. It spares a large run the reading of them all."""
        mark = b'{"kind":"%s"' % kind.encode()
        return self.replay.exists() and any(mark in block for block in blocks_of(self.replay))

    def shut(self) -> None:
        """Its workers start nothing more of it, and cancel what they have."""
        self._mark("shut")

    def is_shut(self) -> bool:
        return exists_now(f"{self.runtime}/shut")  # asked for each call of a chain, and a Path is slow to make

    def request_stop(self) -> None:
        """At a person's wish: its orchestrator ends it, and no server resumes it."""
        self._mark("stop")
        self.shut()

    def _mark(self, name: str) -> None:
        """The file is empty, so a full disk has room for it."""
        with writing(self.runtime / name):
            (self.runtime / name).touch()

    def stop_requested(self) -> bool:
        return exists_now(self.runtime / "stop")

    @property
    def first(self) -> "RunFolder":
        """The first run of its lineage."""
        return RunFolder(self.path.parents[1]) if self.path.parent.name in ("attempts", "children") else self

    def children(self) -> list["RunFolder"]:
        """The saved children of every run of its lineage, oldest first."""
        found = [RunFolder(path.parents[1]) for path in self.first.path.glob("children/*/runtime/launch.json")]
        return sorted(found, key=lambda child: child.launch.started_at)

    def lineage(self) -> list["RunFolder"]:
        """The first run and every resume, oldest first. A folder with no launch.json never began."""
        first = self.first
        attempts = [RunFolder(path.parents[1]) for path in first.path.glob("attempts/*/runtime/launch.json")]
        runs = sorted([first, *attempts], key=lambda run: (run.launch.attempt, run.launch.started_at))
        known = {run.id for run in runs}
        for run in attempts:
            if run.launch.predecessor and run.launch.predecessor.run_id not in known:
                missing = first.path / "attempts" / run.launch.predecessor.run_id
                raise Damaged(missing, f"run {run.id} resumed this run, which is missing")
        return runs


def _has_line_end(log: Path, length: int) -> bool:
    try:
        with log.open("rb", buffering=0) as file:
            return not length or os.pread(file.fileno(), 1, length - 1) == b"\n"
    except (OSError, ValueError, OverflowError):
        return False
