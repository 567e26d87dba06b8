"""Calls that wait for a person, because they were cut off after they may have changed something."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import Struct

from evidence.executions import Execution
from evidence.lineage import Past, read_past
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.queries.transcripts import Step, describe_work, find_requests, transcripts
from evidence.records import Call
from evidence.run_folder import RunFolder

_ADVISED_CALLS = 5


class Unconfirmed(Struct):
    call: str
    name: str
    execution: str
    worker: str | None
    request: str
    message: str
    transcript: list[Step]
    retry: str
    answer: str


def awaiting_a_person(project: Project, past: Past, lives: Callable[[Path], bool] = seems_alive) -> list[Execution]:
    worker_lives = cache(lambda worker: lives(project.worker_heartbeat(worker)))
    return [
        execution
        for execution in past.uncertain()
        if execution.state != "open" or execution.outcome or not any(map(worker_lives, execution.workers))
    ]


def reconcile_commands(run_id: str, call: Call) -> tuple[str, str]:
    command = f"fanfold reconcile {run_id} {call.id[:10]}"
    return f"{command} --retry", f"{command} --answer TEXT"


def reconcile_advice(run_id: str, calls: list[Call]) -> str:
    lines = [f"{len(calls):,} call(s) are unconfirmed. See what each had done: fanfold status {run_id}"]
    for call in calls[:_ADVISED_CALLS]:
        retry, answer = reconcile_commands(run_id, call)
        lines += [f"To run {call.name} again: {retry}", f"If it did its work: {answer}"]
    if len(calls) > 1:
        lines.append(f"To decide for all at once: fanfold reconcile {run_id} --all --retry (or --answer TEXT)")
    return "\n".join([*lines, f"Then: fanfold run --resume {run_id}"])


def unconfirmed_calls(project: Project, run: RunFolder) -> list[Unconfirmed]:
    if not any(member.has_decided("permit") for member in run.lineage()):
        return []
    executions = awaiting_a_person(project, read_past(run, with_records=False))
    found = []
    for member in {execution.run.id: execution.run for execution in executions}.values():
        its_own = {execution.id: execution for execution in executions if execution.run.id == member.id}
        steps = transcripts(member, its_own)
        for request in find_requests(member, its_own):
            execution, call = its_own[request.execution], request.call
            message = execution.outcome.message if execution.outcome else "Its worker was lost."
            described = (execution.id, execution.permit, describe_work(request.work), message, steps[execution.id])
            found.append(Unconfirmed(call.id, call.name, *described, *reconcile_commands(run.id, call)))
    return found
