"""The process that makes one try at a detached run: `PROJECT SUBMISSION NUMBER [--tethered]`.

SIGTERM ends it with no result, as a shutdown should: the run is then interrupted, and a server resumes it.
An embedded run first lets its calls in flight finish, since they would die with it.
"""

import gc
import os
import secrets
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from evidence.documents import Result
from evidence.errors import FanfoldError, Refused
from evidence.items import ItemList
from evidence.project import Project
from evidence.pulse import Pulse
from evidence.run_folder import RunFolder, new_run_id
from evidence.submissions import Reason, Submission, Try
from orchestrator.authoring import catalog
from orchestrator.fleet.standing import DRAIN_SECONDS
from orchestrator.launch import GC_THRESHOLDS, life
from orchestrator.launch.mapping import MAP_TARGET
from orchestrator.launch.options import LaunchOptions, Observer, Progress
from orchestrator.launch.preparation import Prepared, prepare
from workers.lifeline import terminate_when_input_ends

# A resume that is refused for one of these may be accepted later, with no change to the run.
_PASSING = ("broker-unreachable", "workspace-held", "missing-key", "no-redis", "redis-failed", "evidence-unwritable")
_KEPT_BY_A_RESUME = ("embedded", "workers", "slots")  # the run itself restores the rest


class Unattended(Observer):
    def __init__(self, submission: Submission, resumes: RunFolder | None, *, is_embedded: bool) -> None:
        super().__init__()
        self._submission = submission
        self._resumes = resumes
        self._is_embedded = is_embedded
        self._has_started = False
        self._quiet_looks = 0

    def begin_to_drain(self) -> bool:
        """False if it has no calls that would die with it."""
        if self._is_embedded and self._has_started and not self.drain.is_set():
            self.drain.set()
            signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
            signal.alarm(round(DRAIN_SECONDS))
        return self.drain.is_set()

    def waiting(self, text: str) -> None:
        _say(text)

    def started(self, run: RunFolder, opening: str) -> None:
        self._has_started = True
        _say(opening)
        self._submission.items_path.unlink(missing_ok=True)
        if self._submission.closed():
            self.stop.set()

    def progressed(self, progress: Progress) -> None:
        self._quiet_looks = self._quiet_looks + 1 if self.drain.is_set() and not progress.has_work_to_lose else 0
        if self._quiet_looks > 1:  # the first may miss a call that was just beginning
            os._exit(0)
        if self._resumes and self._resumes.stop_requested():  # `fanfold stop` came as this resume was starting
            self.stop.set()

    def ended(self, run: RunFolder, result: Result, persisted: bool) -> None:
        _say(f"Run {run.id} {result.status}. {result.error or ''}".strip())
        if self._submission.tries()[-1].run_id == run.id:  # else it was displaced, and its successor goes on
            self._submission.close(Reason("ended", f"Run {run.id} ended as {result.status}."))


def _say(text: str) -> None:
    with suppress(OSError):
        print(time.strftime("%F %T"), text, flush=True)


def _prepare(project: Project, submission: Submission, run_id: str, resumes: RunFolder | None) -> Prepared:
    order = submission.order
    options: dict[str, Any] = dict(order.options)
    if resumes:
        options = {name: options[name] for name in _KEPT_BY_A_RESUME if name in options} | {"resume": resumes.id}
    elif submission.items_path.exists():
        options["items"] = ItemList.decode(submission.items_path.read_bytes()).values
    is_path = order.target != MAP_TARGET and catalog.is_path(order.target)
    target = project.root / order.target if is_path else order.target
    prepared = prepare(target, cast(LaunchOptions, {**options, "project": project.root}), dry_run=False)
    if prepared.source_digests != order.sources:
        remedy = f"To go on with the new one: fanfold run --resume {resumes.id}" if resumes else "Submit it again."
        raise Refused(
            "source-changed", f"The source of {prepared.loaded.name} has changed since it was submitted. {remedy}"
        )
    if order.broker and not prepared.place.broker:
        raise Refused("broker-unreachable", f"It ran on the cluster at {order.broker}. Start the server with a broker.")
    if resumes and prepared.resumes and prepared.resumes.id != resumes.id:
        raise Refused("taken-over", f"Run {prepared.resumes.id} has resumed it.")
    return replace(prepared, run_id=run_id, workspace=order.workspace, unattended=resumes is not None)


def _try(project: Project, submission: Submission, number: int, run_id: str) -> None:
    observer: Unattended | None = None

    def suspend(*_: object) -> None:
        drains = observer is not None and observer.begin_to_drain()
        with suppress(FanfoldError):
            submission.excuse(number, Reason("suspended", "Its process was told to end."))
        if not drains:
            os._exit(0)

    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, suspend)
    folder = project.root / submission.order.folder
    os.chdir(folder if folder.is_dir() else project.root)
    try:
        ours = [attempt.run_id for attempt in submission.tries()]
        resumes = [run for run in submission.run.lineage() if run.id in ours][-1] if number else None
        prepared = _prepare(project, submission, run_id, resumes)
        observer = Unattended(submission, resumes, is_embedded=prepared.place.is_embedded)
        life.live(prepared, observer)
    except Refused as refusal:
        _say(str(refusal))
        reason = Reason(refusal.code, str(refusal))
        submission.excuse(number, reason) if number and refusal.code in _PASSING else submission.close(reason)


def main(project: Project, submission: Submission, number: int) -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    run_id = new_run_id() if number else submission.id
    pulse = Pulse(submission.path / f"try-{number}-{secrets.token_hex(3)}.beat")
    try:
        if submission.claim(number, Try(run_id, pulse.path.name)) and not submission.closed():
            _try(project, submission, number, run_id)
    finally:
        pulse.stop()


if __name__ == "__main__":
    if "--tethered" in sys.argv[4:]:
        terminate_when_input_ends()
    _project = Project(Path(sys.argv[1]))
    main(_project, Submission(_project, sys.argv[2]), int(sys.argv[3]))
    os._exit(0)  # a thread that the workflow left must not hold the exit
