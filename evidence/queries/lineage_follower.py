"""Following a run through its resumes."""

from dataclasses import dataclass

from evidence.documents import Result
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.queries.status import State, state_of
from evidence.run_folder import RunFolder
from evidence.submissions import keeper_heartbeat, live_servers, submission_of


@dataclass
class LineageState:
    run: RunFolder  # the lineage's newest
    state: State
    result: Result | None
    goes_on: bool  # it is running, or a server will resume it
    note: str | None = None  # for an interrupted one: what it waits for, or why it isn't resumed


class LineageFollower:
    def __init__(self, project: Project, run: RunFolder) -> None:
        self._project = project
        self._run = run
        self._has_seen_server = False

    def runs(self) -> list[RunFolder]:
        """The run that is followed, and those after it. A saved child has no resumes of its own."""
        lineage = [self._run] if self._run.launch.parent else self._run.lineage()
        return lineage[[run.id for run in lineage].index(self._run.id) :]

    def look(self) -> LineageState:
        """A server that was there once is waited for, since it is most likely being restarted."""
        is_served = bool(live_servers(self._project)) or seems_alive(keeper_heartbeat(self._project))
        self._has_seen_server = self._has_seen_server or is_served
        while True:
            run = self.runs()[-1]
            state, result = state_of(self._project, run)
            if state != "interrupted":
                return LineageState(run, state, result and run.result(), state == "running")
            goes_on, note = self._outlook(run, is_served)
            if self.runs()[-1].id == run.id:  # else a resume has begun meanwhile, and may have ended too
                return LineageState(run, state, None, goes_on, note)

    def _outlook(self, run: RunFolder, is_served: bool) -> tuple[bool, str | None]:
        submission = submission_of(self._project, run)
        if submission is None or run.stop_requested():
            return False, None
        if reason := submission.closed():
            return False, reason.message
        if not is_served:
            return self._has_seen_server, "It resumes by itself once `fanfold up` or `fanfold serve` runs."
        excuses = [submission.excuse_of(number) for number in range(len(submission.tries()))[-2:]]
        refusals = [excuse.message for excuse in excuses if excuse and excuse.code != "suspended"]
        return True, f"The server can't resume it yet. {refusals[-1]}" if refusals else "The server will resume it."
