"""What a person can do to a run from outside it: stop it, and reconcile its unconfirmed calls."""

import time

from evidence import lease
from evidence.errors import Refused
from evidence.executions import Execution
from evidence.lineage import read_past, record_reconciliation
from evidence.project import Project
from evidence.pulse import is_alive
from evidence.queries.calls import pick_call
from evidence.queries.status import State, state_of
from evidence.queries.transcripts import find_requests
from evidence.queries.unconfirmed import awaiting_a_person
from evidence.questions import operator_name
from evidence.records import Call, CallOutcome, Reconciled, Released, ReplayRecord, Request, Settled
from evidence.redaction import Redactor
from evidence.run_folder import RunFolder
from evidence.work import CommandWork
from workers.agents import answers
from workers.agents.conversation import delivered
from workers.context import Failed

_STOP_SECONDS = 10.0


def stop(project: Project, run: RunFolder) -> tuple[RunFolder, State, State]:
    """Stops the lineage's newest run. Returns it, with its state before and after."""
    run = run.lineage()[-1]
    before = after = state_of(project, run)[0]
    if before in ("running", "interrupted"):
        # Workers read it too, so calls in flight end even with no orchestrator. Some may be an earlier run's.
        for member in run.lineage() if before == "interrupted" else [run]:
            member.request_stop()
    deadline = time.monotonic() + _STOP_SECONDS
    while after == "running" and time.monotonic() < deadline:
        time.sleep(0.05)
        after = state_of(project, run)[0]
    return run, before, after


def reconcile(project: Project, run: RunFolder, call: str | None, answer: str | None) -> list[Call]:
    """One call, or all if `call` is None. With no `answer`, the next resume runs it again."""
    held = lease.acquire(project, run.launch.workspace, f"{run.id}-reconcile")
    try:
        past = read_past(run, with_records=False)
        executions = awaiting_a_person(project, past, is_alive)
        if not executions:
            state = "are still running. Wait for them" if past.uncertain() else "are all accounted for"
            raise Refused("nothing-unconfirmed", f"No call of run {run.id} is unconfirmed: its effects {state}.")
        if call is not None:
            chosen = pick_call(((e.call.id, e.call.name, e.id) for e in executions), call, f"fanfold status {run.id}")
            executions = [execution for execution in executions if execution.call.id == chosen]
        outcomes = {} if answer is None else _as_outcomes(answer, executions, project)
        records = [record for execution in executions for record in _decision(execution, outcomes.get(execution.id))]
        held.check()
        record_reconciliation(past.runs[-1], held.generation, records)
        return [execution.call for execution in executions]
    finally:
        held.release()


def _as_outcomes(answer: str, executions: list[Execution], project: Project) -> dict[str, CallOutcome]:
    """By execution. One answer that doesn't fit refuses them all."""
    wanted = {execution.id for execution in executions}
    runs = {execution.run.id: execution.run for execution in executions}.values()
    requests = [request for run in runs for request in find_requests(run, wanted)]
    if lost := wanted - {request.execution for request in requests}:
        raise Refused("damaged-evidence", f"The request of {min(lost)} is missing. Find the damage: fanfold verify")
    return {request.execution: _as_outcome(answer, request, project) for request in requests}


def _as_outcome(answer: str, request: Request, project: Project) -> CallOutcome:
    work, text = request.work, Redactor(request.key_variables).text(answer)
    if isinstance(work, CommandWork):
        return CallOutcome({"exit_code": 0, "stdout": text, "stderr": ""}, effect=True)
    try:
        if not text.strip():
            raise answers.InvalidAnswer("An agent's answer can't be blank.")
        files = delivered(work, project.root / (work.worktree or "")) or None
        return CallOutcome(answers.accept(work, text), effect=True, files=files)
    except (answers.InvalidAnswer, Failed) as problem:
        raise Refused("bad-answer", f"{request.call.name}: {problem} Mend that, or give --retry instead.") from None


def _decision(execution: Execution, outcome: CallOutcome | None) -> list[ReplayRecord]:
    who = operator_name()
    if outcome is None:
        return [Reconciled(execution.id, "retry", who, time.time()), Released(execution.id, execution.call)]
    settled = Settled(execution.id, execution.call, outcome, "reconciled")
    return [Reconciled(execution.id, "answer", who, time.time()), settled]
