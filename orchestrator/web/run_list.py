"""The front page: the project's runs, and its workers."""

import time
from collections import Counter

from msgspec import Struct

from evidence.errors import Refused
from evidence.queries.paging import Page, page_of
from evidence.queries.project_index import ProjectIndex, RunState
from evidence.queries.run_follower import Progress
from evidence.queries.status import State
from evidence.records import Spend
from evidence.workers import WorkerInfo, list_workers

_PAGE_ROWS = 25
_ERROR_CHARACTERS = 200


class RunQuery(Struct, forbid_unknown_fields=True):
    status: State | None = None
    page: int = 0


class RunLine(Struct, kw_only=True):
    run_id: str
    workflow: str
    status: State
    model: str | None
    started_at: float
    ended_at: float | None = None
    attempt: int
    resumed_by: str | None
    questions: int = 0
    progress: Progress | None = None
    calls: int = 0
    reused: int = 0
    failed: int = 0
    usage: Spend | None = None
    error: str | None = None  # the start of why it failed
    problem: str | None = None  # with its evidence


class RunList(Struct):
    project: str
    now: float
    counts: dict[State, int]
    runs: Page[RunLine]
    workers: list[WorkerInfo]
    problems: list[str]


def count_states(run_states: list[RunState]) -> Counter[State]:
    """A run that was resumed no longer waits, whatever its own ending says."""
    return Counter(run_state.state for run_state in run_states if not run_state.resumed_by)


def list_runs(index: ProjectIndex, query: RunQuery) -> RunList:
    run_states, problems = index.run_states()
    counts = count_states(run_states)
    if query.status:
        run_states = [one for one in run_states if one.state == query.status and not one.resumed_by]
    run_states.sort(key=lambda one: bool(one.resumed_by) or one.state not in ("running", "awaiting_operator"))
    page = page_of(run_states, query.page, _PAGE_ROWS)
    lines = Page([line_of(index, one) for one in page.rows], page.total, page.number, page.size)
    return RunList(index.project.root.name, time.time(), counts, lines, list_workers(index.project), problems)


def line_of(index: ProjectIndex, run_state: RunState) -> RunLine:
    """A run that has ended is told from its result alone, so a long history costs no journal."""
    launch, result = run_state.run.launch, run_state.result
    line = RunLine(
        run_id=run_state.run.id,
        workflow=launch.workflow,
        status=run_state.state,
        model=launch.model,
        started_at=launch.started_at,
        attempt=launch.attempt,
        resumed_by=run_state.resumed_by,
    )
    try:
        run_state.run.check_log_lengths(result)
        line.questions = len(run_state.questions())
        if result:
            line.ended_at, line.usage = result.ended_at, result.usage
            line.error = result.error and result.error[:_ERROR_CHARACTERS]
            line.failed, replay = result.failed_calls, result.replay
        else:
            course = index.follower(run_state.run).course(live=run_state.live)
            line.ended_at = None if run_state.live else course.last_event_at
            line.progress, line.usage = course.progress, course.summary.spend
            line.failed, replay = course.summary.calls["failed"], course.summary.replay
        line.calls, line.reused = replay.fresh_calls + replay.replayed_calls, replay.replayed_calls
    except Refused as problem:
        line.problem = str(problem)
    return line
