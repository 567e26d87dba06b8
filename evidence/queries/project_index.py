"""A project's runs, for a reader that stays: what can't change is read once, and logs only as they grow."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from evidence.documents import Question, Result
from evidence.errors import Refused
from evidence.project import Project
from evidence.queries.call_index import CallIndex
from evidence.queries.run_follower import RunFollower
from evidence.queries.status import State, state_of
from evidence.questions import live_questions
from evidence.run_folder import RunFolder

T = TypeVar("T")

_FOLLOWERS_KEPT = 100
_CALL_INDEXES_KEPT = 3  # each has a temporary file with a row for every call


@dataclass(frozen=True)
class RunState:
    run: RunFolder
    state: State
    result: Result | None  # without the workflow's value, which may be huge
    resumed_by: str | None

    @property
    def live(self) -> bool:
        return self.state == "running"

    def questions(self) -> list[Question]:
        """Those that can be answered now."""
        if self.resumed_by or self.run.launch.parent:
            return []
        return live_questions(self.run) if self.live else self.result.questions if self.result else []


class _LatelyUsed(Generic[T]):
    def __init__(self, make: Callable[[RunFolder], T], most: int) -> None:
        self._make = make
        self._most = most
        self._kept: OrderedDict[str, T] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, run: RunFolder) -> T:
        with self._lock:
            if run.id not in self._kept:
                self._kept[run.id] = self._make(run)
            self._kept.move_to_end(run.id)
            if len(self._kept) > self._most:
                self._kept.popitem(last=False)
            return self._kept[run.id]


class ProjectIndex:
    """Any thread may use it."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.follower = _LatelyUsed(RunFollower, _FOLLOWERS_KEPT)
        self.calls = _LatelyUsed(CallIndex, _CALL_INDEXES_KEPT)
        self._runs: dict[str, RunFolder] = {}
        self._results: dict[str, Result] = {}

    def run_states(self) -> tuple[list[RunState], list[str]]:
        """Of every run, newest first, and what is wrong with those that can't be read."""
        known = self._runs
        listed = (known.get(name) or RunFolder(Path(path)) for name, path in self.project.run_paths().items())
        self._runs = runs = {run.id: run for run in listed if run.id in known or run.launch_path.exists()}
        self._results = {name: result for name, result in self._results.copy().items() if name in runs}
        found, problems = [], []
        for run in runs.values():
            try:
                found.append((run.launch, run, *self._state_of(run)))
            except Refused as problem:
                problems.append(str(problem))
        successors = {launch.predecessor.run_id: run.id for launch, run, _, _ in found if launch.predecessor}
        found.sort(key=lambda entry: -entry[0].started_at)
        return [RunState(run, state, result, successors.get(run.id)) for _, run, state, result in found], problems

    def lineage(self, run: RunFolder) -> list[RunState]:
        """Oldest first."""
        runs = run.lineage()
        successors = [*(later.id for later in runs[1:]), None]
        return [RunState(one, *self._state_of(one), later) for one, later in zip(runs, successors, strict=True)]

    def find(self, name: str) -> RunState:
        known = self._runs.get(name)
        run = known if known and known.launch_path.exists() else self.project.find_run(name)
        own = (run_state for run_state in self.lineage(run) if run_state.run.id == run.id)
        return next(own, None) or RunState(run, *self._state_of(run), None)  # a saved child is in no lineage

    def _state_of(self, run: RunFolder) -> tuple[State, Result | None]:
        if (result := self._results.get(run.id)) is None:
            state, result = state_of(self.project, run)
            if result is None:
                return state, None
            result = self._results[run.id] = result
        return result.status, result
