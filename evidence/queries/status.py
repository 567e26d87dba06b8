"""How a run stands."""

from typing import Literal

from msgspec import Struct

from evidence.documents import Failure, Question, ReplayCounts, Result, Sample, Status
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.queries.calls import CallRow
from evidence.queries.sample import Projection, project_whole
from evidence.queries.summary import FailureGroup, summarize
from evidence.queries.unconfirmed import Unconfirmed, unconfirmed_calls
from evidence.questions import live_questions
from evidence.records import Spend
from evidence.run_folder import RunFolder

State = Status | Literal["running", "interrupted"]


class RunStatus(Struct, kw_only=True):
    run_id: str
    status: State
    workflow: str
    model: str | None
    place: str
    run_dir: str
    started_at: float
    ended_at: float | None
    resumed_from: str | None
    resumed_by: str | None
    sample: Sample | None
    projection: Projection | None  # of all the items, once a sample has ended
    phase: str | None
    notice: str | None  # Fanfold's latest, while the run lives
    calls: dict[str, int]
    failed_calls: int
    failures: list[FailureGroup]
    slowest: list[CallRow]
    usage: Spend
    replay: ReplayCounts
    error: str | None
    failure: Failure | None
    unconfirmed: list[Unconfirmed]
    questions: list[Question]  # those that wait for the operator


def state_of(project: Project, run: RunFolder) -> tuple[State, Result | None]:
    """With its ending, which lacks the workflow's value."""
    # The owner is looked at first, since it writes its result before it lets go.
    alive = seems_alive(project.root / run.launch.owner)
    result = run.ending()
    return (result.status if result else "running" if alive else "interrupted"), result


def run_status(project: Project, run: RunFolder) -> RunStatus:
    state, result = state_of(project, run)
    run.check_log_lengths(result)
    launch = run.launch
    summary = summarize(run, live=state == "running")
    successors = (r.id for r in run.lineage() if r.launch.predecessor and r.launch.predecessor.run_id == run.id)
    resumed_by = next(successors, None)
    left = result.questions if result and not resumed_by else []
    return RunStatus(
        run_id=run.id,
        status=state,
        workflow=launch.workflow,
        model=launch.model,
        place=launch.place,
        run_dir=str(run.path),
        started_at=launch.started_at,
        ended_at=result.ended_at if result else None,
        resumed_from=launch.predecessor.run_id if launch.predecessor else None,
        resumed_by=resumed_by,
        sample=launch.sample,
        projection=project_whole(run, result) if result else None,
        phase=summary.latest.get("phase"),
        notice=summary.latest.get("notice") if state == "running" else None,
        calls=summary.calls,
        failed_calls=summary.calls["failed"],
        failures=summary.failures,
        slowest=summary.slowest,
        usage=result.usage if result else summary.spend,
        replay=result.replay if result else summary.replay,
        error=result.error if result else None,
        failure=result.failure if result else None,
        unconfirmed=[] if state == "completed" else unconfirmed_calls(project, run),
        questions=live_questions(run) if state == "running" else left,
    )
