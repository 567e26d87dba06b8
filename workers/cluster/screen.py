"""Keeps from a worker the calls that it would fail and that another worker may not.

They go back to the queue unclaimed and unmarked, so they cost the run nothing but time.
"""

import time
from collections.abc import Hashable

from evidence.errors import Refused
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.records import Request
from evidence.run_folder import RunFolder
from evidence.versions import are_compatible, own_version
from evidence.work import AgentWork
from workers.cluster.pool import HANDED_BACK
from workers.job import Job
from workers.needs import lack_of
from workers.worker import logger

_REMEMBERED_SECONDS = 10.0  # well above a queue's rest, so a call that still waits keeps its reason fresh


class Screen:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._has_all_for: set[Hashable] = set()
        self._turned_away: dict[str, tuple[str, float]] = {}  # the reason and its time, by run

    def takes_run(self, run: RunFolder, jobs: list[Job]) -> bool:
        """If not, the jobs are dealt with. Raises what reading the run raises, unless it is only too new."""
        try:
            theirs = run.launch.version
            if are_compatible(theirs, own_version()):
                return True
            wanted = seems_alive(self._project.root / run.launch.owner)
        except Refused as refusal:
            if refusal.code != "newer-format":
                raise
            theirs, wanted = "a newer one", not run.result_path.exists()
        reason = f"It runs Fanfold {own_version()}, and the run has {theirs}. Install one version on every machine."
        for job in jobs:
            self._turn_away(job, run, reason if wanted else None)
        return False

    def takes(self, run: RunFolder, job: Job, request: Request) -> bool:
        """If not, the job is dealt with."""
        work = request.work
        if not isinstance(work, AgentWork) or job.cancelled_as:
            return True
        model = work.model
        needs = (model.api, model.name, model.base_url, model.api_key_env, model.command, work.mcp and repr(work.mcp))
        if needs in self._has_all_for:
            return True
        reason = lack_of(model) or next(filter(None, map(lack_of, work.mcp)), None)
        if reason is None:
            self._has_all_for.add(needs)
            return True
        self._turn_away(job, run, reason if seems_alive(self._project.root / run.launch.owner) else None)
        return False

    def reasons(self) -> dict[str, str]:
        """By run, for those whose calls it has turned away lately. Any thread may ask."""
        lately = time.monotonic() - _REMEMBERED_SECONDS
        return {run: reason for run, (reason, at) in dict(self._turned_away).items() if at > lately}

    def _turn_away(self, job: Job, run: RunFolder, reason: str | None) -> None:
        """With no reason it is dropped: nobody waits for it, and it would go round for ever."""
        if reason is None:
            return job.on_done(None)
        if run.id not in self._turned_away:
            logger.warning("This worker leaves calls of run %s to others. %s", run.id, reason)
        self._turned_away[run.id] = reason, time.monotonic()
        return job.on_done(HANDED_BACK)
