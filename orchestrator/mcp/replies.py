"""Replies that fit in a model's context, and point to the whole."""

import time
from typing import Any

import msgspec

from evidence.outputs import check_result_copy
from evidence.presentation import result_text
from evidence.project import Project
from evidence.queries.lineage_follower import LineageFollower
from evidence.queries.status import run_status
from evidence.run_folder import RunFolder

MOST_CHARACTERS = 24_000
RESULT_CHARACTERS = 12_000

_POLL_SECONDS = 0.2
_FOR_A_PERSON = "These questions are for a person. Show them as they are, and pass the answers to `continue`."


def bounded(value: dict[str, Any]) -> dict[str, Any]:
    """Shortens its lists and texts until it fits. A result's page is already short enough."""
    plain = msgspec.to_builtins(value, enc_hook=str)
    members, characters = 200, 8000
    while True:
        cut = {name: part if name == "result" else _cut(part, members, characters) for name, part in plain.items()}
        if len(msgspec.json.encode({**cut, "result": None})) <= MOST_CHARACTERS or members == 1:
            return cut
        members, characters = max(members // 2, 1), max(characters // 2, 300)


def _cut(value: Any, members: int, characters: int) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}… ({len(value) - characters:,} more characters)"
    if isinstance(value, dict):
        return {name: _cut(part, members, characters) for name, part in value.items()}
    if isinstance(value, list | tuple):
        more = [f"… ({len(value) - members:,} more)"] if len(value) > members else []
        return [*(_cut(part, members, characters) for part in value[:members]), *more]
    return value


def status_reply(project: Project, run: RunFolder) -> dict[str, Any]:
    status = run_status(project, run)
    reply = {**msgspec.structs.asdict(status), "whole": f"fanfold status {run.id} --json"}
    return {**reply, "next": _FOR_A_PERSON} if status.questions else reply


def result_reply(project: Project, run: RunFolder, wait: float, offset: int = 0) -> dict[str, Any]:
    deadline = time.monotonic() + wait
    follower = LineageFollower(project, run)
    while (lineage := follower.look()).goes_on and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    run, result = lineage.run, lineage.result
    reply: dict[str, Any] = {"run_id": run.id, "status": lineage.state, "result_path": run.result_path}
    if result is None:
        going, gone = (
            "Ask for `status`, or for `result` with `wait`.",
            "Its orchestrator is gone. Call `run` with `resume`.",
        )
        return {**reply, "goes_on": lineage.goes_on, "next": lineage.note or (going if lineage.goes_on else gone)}
    reply.update(usage=result.usage, failed_calls=result.failed_calls, failure=result.failure, sample=result.sample)
    if result.questions:
        reply.update(questions=result.questions, next=_FOR_A_PERSON)
    if result.result is not None:
        check_result_copy(run, result)
        text, end = result_text(result.result), offset + RESULT_CHARACTERS
        reply["result"] = result.result if offset == 0 and len(text) <= end else text[offset:end]
        if len(text) > end:
            whole = run.outputs / "workflow-result.md"
            reply.update(truncated=True, characters=len(text), next_offset=end, whole=whole)
    return reply
