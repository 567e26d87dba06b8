"""How a run stands."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from evidence.calls import CallRow, call_rows
from evidence.documents import Failure, ReplayCounts, Result, Status
from evidence.journal import JournalRecord, Said
from evidence.logs import read_log
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.records import Spend
from evidence.run_folder import RunFolder
from evidence.unconfirmed import Unconfirmed, unconfirmed_calls

State = Status | Literal["running", "interrupted"]


class FailureGroup(Struct):
    cause: str
    calls: int
    example: CallRow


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
    phase: str | None
    notice: str | None  # Fanfold's latest, while the run lives
    calls: dict[str, int]
    failed_calls: int
    failures: list[FailureGroup]
    usage: Spend
    replay: ReplayCounts
    error: str | None
    failure: Failure | None
    unconfirmed: list[Unconfirmed]


def state_of(project: Project, run: RunFolder) -> tuple[State, Result | None]:
    # The owner is looked at first, since it writes its result before it lets go.
    alive = seems_alive(project.root / run.launch.owner)
    result = run.result()
    return (result.status if result else "running" if alive else "interrupted"), result


def run_status(project: Project, run: RunFolder) -> RunStatus:
    state, result = state_of(project, run)
    launch = run.launch
    events = list(read_log(run.journal, JournalRecord))
    rows = call_rows(events, live=state == "running")
    latest = {event.source: event.text for event in events if isinstance(event, Said) and not event.keys}
    counts = Counter(row.status for row in rows)
    successors = (r.id for r in run.lineage() if r.launch.predecessor and r.launch.predecessor.run_id == run.id)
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
        resumed_by=next(successors, None),
        phase=latest.get("phase"),
        notice=latest.get("notice") if state == "running" else None,
        calls={status: counts[status] for status in ("completed", "failed", "running", "interrupted")},
        failed_calls=counts["failed"],
        failures=_by_cause(rows),
        usage=result.usage if result else _spend(rows),
        replay=result.replay if result else _replay_counts(rows),
        error=result.error if result else None,
        failure=result.failure if result else None,
        unconfirmed=[] if state == "completed" else unconfirmed_calls(project, run),
    )


def _by_cause(rows: list[CallRow]) -> list[FailureGroup]:
    groups: dict[str, FailureGroup] = {}
    for row in rows:
        if row.cause:
            groups.setdefault(row.cause, FailureGroup(row.cause, 0, row)).calls += 1
    return sorted(groups.values(), key=lambda group: -group.calls)


def _spend(rows: list[CallRow]) -> Spend:
    spend = Spend()
    for row in rows:
        spend.add(row.usage)
    return spend


def _replay_counts(rows: list[CallRow]) -> ReplayCounts:
    replayed = sum(row.replayed for row in rows)
    return ReplayCounts(replayed, len(rows) - replayed)
