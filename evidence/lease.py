"""One owner for a workspace.

Each owner creates the next generation's file, which only one can do. It then removes the heartbeat files of its
predecessors and rivals. An owner holds the lease for as long as its own heartbeat file exists.
"""

import hashlib
import os
import secrets
import socket
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from evidence.errors import Displaced, Refused
from evidence.files import exists_now, write_whole
from evidence.project import Project
from evidence.pulse import BEAT_SECONDS, Pulse, Watch

SILENCE_SECONDS = 20.0
FORCED_SILENCE_SECONDS = 4 * BEAT_SECONDS
_PARTING_SECONDS = 20.0
_FRESH_SECONDS = 0.25


class Lease:
    def __init__(self, pulse: Pulse, generation: int) -> None:
        self._pulse = pulse
        self.generation = generation
        self.heartbeat = pulse.path
        self._held_at = 0.0

    def check(self) -> None:
        asked_at = time.time()
        if not exists_now(self.heartbeat):
            raise Displaced
        self._held_at = asked_at

    def check_if_stale(self) -> None:
        """For steps that decide nothing. A takeover needs seconds of silence, and so can't have come since."""
        if not 0 <= time.time() - self._held_at < _FRESH_SECONDS:  # the monotonic clock stands still in a suspend
            self.check()

    def release(self) -> None:
        self._pulse.stop()


def state_folder(project: Project, workspace: str) -> Path:
    return project.home / "workflow-state" / "v1" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]


def acquire(
    project: Project, workspace: str, holder: str, *, force: bool = False, say: Callable[[str], None] = lambda _: None
) -> Lease:
    """Takes the workspace for `holder`, a run id, or refuses because its owner lives."""
    folder = state_folder(project, workspace)
    while True:
        newest = max((int(path.stem.partition("-")[2]) for path in folder.glob("generation-*.json")), default=0)
        for heartbeat in folder.glob(f"{newest}-*.beat"):
            _outwait(project, heartbeat, workspace, force, say)
        generation = newest + 1
        # A holder may come twice, as reconcile does, and find the file of its own earlier try.
        pulse = Pulse(folder / f"{generation}-{holder}.{secrets.token_hex(3)}.beat")
        owner = {"generation": generation, "run_id": holder, "workspace": workspace}
        description = msgspec.json.encode({**owner, "host": socket.gethostname(), "pid": os.getpid()}) + b"\n"
        try:
            write_whole(folder / f"generation-{generation}.json", description, exclusive=True)
            for heartbeat in folder.glob("*.beat"):
                if heartbeat != pulse.path and int(heartbeat.name.partition("-")[0]) <= generation:
                    heartbeat.unlink(missing_ok=True)
            write_whole(folder / "lease.json", description)
        except BaseException as error:
            pulse.stop()
            if isinstance(error, FileExistsError):
                continue
            raise
        return Lease(pulse, generation)


def _outwait(project: Project, heartbeat: Path, workspace: str, force: bool, say: Callable[[str], None]) -> None:
    owner = heartbeat.name.partition("-")[2].partition(".")[0]
    watch = Watch(heartbeat)
    announced = False
    parting_until: float | None = None
    while True:
        silence = watch.silence(time.monotonic())
        patience = FORCED_SILENCE_SECONDS if force and not watch.process_exists else SILENCE_SECONDS
        if silence >= patience:
            return
        if watch.has_beaten and parting_until is None and _has_ended(project, owner):
            parting_until = time.monotonic() + _PARTING_SECONDS
            say(f"Run {owner} has ended. Waiting for it to let go of the workspace.")
        if watch.has_beaten and (parting_until is None or time.monotonic() > parting_until):
            raise Refused(
                "workspace-held",
                f"The workspace {workspace} is held by run {owner}, which is alive. "
                f"Wait for it to end, or end it with: fanfold stop {owner}",
            )
        if silence > 2 * BEAT_SECONDS and not announced:
            announced = True
            say(f"Run {owner} holds the workspace but is silent. Taking over after {patience:g} s of silence.")
        time.sleep(0.1)


def _has_ended(project: Project, run_id: str) -> bool:
    """A run writes its result, then ends its private workers, and only then lets go."""
    return any(run.id == run_id and exists_now(run.result_path) for run in project.runs())
