"""One run's page."""

import time

from msgspec import Struct

from evidence.documents import Artifact, Caps, Failure, ReplayCounts, Sample
from evidence.project import Project
from evidence.queries.project_index import ProjectIndex, RunState
from evidence.queries.run_follower import Course
from evidence.queries.sample import Projection, project_whole
from evidence.queries.unconfirmed import Unconfirmed, unconfirmed_calls
from orchestrator.web.run_list import RunLine, line_of
from orchestrator.web.throttling import Reason, throttles

_UNCONFIRMED_SHOWN = 20
_NO_ITEMS = 2  # bytes of items.json: an empty list


class Spent(Struct):
    """By this run and those before it in its lineage, which share the caps."""

    cost: float | None
    tokens: int


class RunView(Struct, kw_only=True):
    project: str
    now: float
    run: RunLine
    place: str
    parent: str | None
    concurrency: int | None
    sample: Sample | None
    has_items: bool
    course: Course
    caps: Caps
    spent: Spent
    throttled: list[Reason]
    replay: ReplayCounts
    failure: Failure | None
    artifacts: list[Artifact]
    lineage: list[RunLine]


class Aftermath(Struct):
    """What takes whole logs to find, so the page asks once, when the run is over."""

    unconfirmed: list[Unconfirmed]
    unconfirmed_total: int
    projection: Projection | None


def view_run(index: ProjectIndex, run_state: RunState) -> RunView:
    run, result = run_state.run, run_state.result
    launch = run.launch
    course = index.follower(run).course(live=run_state.live)
    lineage = [] if launch.parent else [line_of(index, member) for member in index.lineage(run)]
    line = next((line for line in lineage if line.run_id == run.id and line.status == run_state.state), None)
    line = line or line_of(index, run_state)
    return RunView(
        project=index.project.root.name,
        now=time.time(),
        run=line,
        place=launch.place,
        parent=launch.parent,
        concurrency=launch.options.concurrency,
        sample=launch.sample,
        has_items=not launch.parent and run.items_path.exists() and run.items_path.stat().st_size > _NO_ITEMS,
        course=course,
        caps=Caps() if launch.parent else launch.options.caps,
        spent=_spent(run_state, [*(earlier for earlier in lineage if earlier.attempt < line.attempt), line]),
        throttled=sorted({held.reason for held in throttles(index.project) if run_state.live and run.id in held.runs}),
        replay=result.replay if result else course.summary.replay,
        failure=result.failure if result else None,
        artifacts=result.artifacts if result else [],
        lineage=lineage,
    )


def _spent(run_state: RunState, lines: list[RunLine]) -> Spent:
    """A result has the budget's own count, which includes what lost calls had reserved."""
    usages = [line.usage for line in lines if line.usage]
    cost = sum(usage.cost or 0.0 for usage in usages)
    tokens = sum(usage.input_tokens + usage.output_tokens for usage in usages)
    counted = run_state.result.budget if run_state.result else {}
    cost = counted.get("spent_cost") or cost
    is_unknown = not cost and any(usage.cost is None for usage in usages)
    return Spent(None if is_unknown else cost, int(counted.get("spent_tokens") or tokens))


def aftermath_of(project: Project, run_state: RunState) -> Aftermath:
    run, result = run_state.run, run_state.result
    unconfirmed = [] if run_state.state == "completed" else unconfirmed_calls(project, run)
    return Aftermath(unconfirmed[:_UNCONFIRMED_SHOWN], len(unconfirmed), project_whole(run, result) if result else None)
