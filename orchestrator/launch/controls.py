"""What a person can do to a run from outside it: stop it, and reconcile its unconfirmed calls."""

import getpass
import socket
import time

from evidence import lease
from evidence.calls import pick_call
from evidence.errors import Refused
from evidence.executions import Execution
from evidence.lineage import read_past, record_reconciliation
from evidence.project import Project
from evidence.records import Call, CallOutcome, Reconciled, Released, ReplayRecord, Settled
from evidence.run_folder import RunFolder
from evidence.status import State, state_of
from evidence.unconfirmed import awaiting_a_person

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
        past = read_past(run)
        executions = awaiting_a_person(project, past)
        if not executions:
            state = "are still running. Wait for them" if past.uncertain() else "are all accounted for"
            raise Refused("nothing-unconfirmed", f"No call of run {run.id} is unconfirmed: its effects {state}.")
        if call is not None:
            chosen = pick_call(((e.call.id, e.call.name, e.id) for e in executions), call, f"fanfold status {run.id}")
            executions = [execution for execution in executions if execution.call.id == chosen]
        records = [record for execution in executions for record in _decision(execution, answer)]
        held.check()
        record_reconciliation(past.runs[-1], held.generation, records)
        return [execution.call for execution in executions]
    finally:
        held.release()


def _decision(execution: Execution, answer: str | None) -> list[ReplayRecord]:
    who = f"{getpass.getuser()}@{socket.gethostname()}"
    if answer is None:
        return [Reconciled(execution.id, "retry", who, time.time()), Released(execution.id, execution.call)]
    outcome = CallOutcome({"exit_code": 0, "stdout": answer, "stderr": ""}, effect=True)
    settled = Settled(execution.id, execution.call, outcome, "reconciled")
    return [Reconciled(execution.id, "answer", who, time.time()), settled]
