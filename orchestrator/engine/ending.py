"""Running a workflow's function, and saying truthfully how the run ended."""

import asyncio
import shlex
from dataclasses import dataclass
from typing import Any

from evidence.documents import Failure, Status
from evidence.errors import FanfoldError
from evidence.executions import Execution
from evidence.queries.unconfirmed import reconcile_advice
from evidence.run_folder import RunFolder
from orchestrator.engine.branch import Branch
from orchestrator.engine.children import call_workflow
from orchestrator.engine.errors import CallFailed, Declined, GroupFailed, Halt, Halted
from orchestrator.engine.halting import halt_for
from orchestrator.engine.run import Run
from orchestrator.engine.session import Session
from orchestrator.engine.tracebacks import describe, user_traceback

_REMEDIES = {
    "provider-error": "When the provider is well again, resume",
    "provider-rejected": "Check the model's name, its key and the prompt's size, then resume",
    "model-unavailable": "Mend that where the calls execute, then resume",
    "cut-off-answer": "Raise the model's max_output_tokens in fanfold.toml, then resume",
    "turn-limit": "Raise max_turns, on the call or with --max-turns, then resume",
    "tool-call-limit": "Raise max_tool_calls, on the call or with --max-tool-calls, then resume",
    "tool-unavailable": "Mend that where the calls execute, then resume",
    "evidence-unwritable": "Make room on the disk, or mend the mount, then resume",
    "workflow-error": "Correct the workflow, then resume",
}


@dataclass
class Return:
    """How the workflow's function ended. With neither a value nor an error, it was cut off."""

    returned: bool = False
    value: Any = None  # as stored
    error: BaseException | None = None
    failure_message: str | None = None
    phase: str | None = None


async def run_workflow(session: Session) -> Return:
    root = Branch()
    try:
        stored, message = await call_workflow(session, session.scope, root, [Run(session), *session.brief.arguments])
    except (Halted, asyncio.CancelledError) as error:
        return Return(error=None if session.halting.halt or isinstance(error, Halted) else error, phase=root.phase)
    except BaseException as error:
        return Return(error=error, phase=root.phase)
    return Return(True, stored, None, message, root.phase)


def judge(run: RunFolder, session: Session, ended: Return, uncertain: list[Execution]) -> tuple[Status, Failure | None]:
    halt = session.halting.halt or _hold(run, session)
    waiting = bool(session.parked) and not ended.error and not ended.returned
    failure = failure_of_halt(run, halt) if halt else None if waiting else _failure_of_workflow(run, ended)
    if uncertain:
        advice = reconcile_advice(run.id, [execution.call for execution in uncertain])
        if failure is None:
            message = f"{len(uncertain):,} call(s) were cut off after they may have changed something."
            failure = Failure(uncertain[0].call.label, "unconfirmed", message, str(run.replay), "")
        failure.next = advice
    if failure:
        failure.message = session.brief.redactor.text(failure.message)
        failure.traceback = failure.traceback and session.brief.redactor.text(failure.traceback)
    return (halt.status if halt else "failed" if failure else "awaiting_operator" if waiting else "completed"), failure


def resume_advice(run_id: str, lead: str = "Resume") -> str:
    return f"{lead}; answers so far are reused: fanfold run --resume {run_id}"


def _hold(run: RunFolder, session: Session) -> Halt | None:
    if not session.held:
        return None
    labels = sorted({label for label, _ in session.held})
    found = "; ".join(f"{count:,} of {label!r}, since {reason}" for (label, reason), count in session.held.items())

    def resume_with(flag: str) -> str:
        return f"fanfold run --resume {run.id} " + " ".join(f"{flag} {shlex.quote(label)}" for label in labels)

    return Halt(
        "failed",
        labels[0],
        "effect-would-repeat",
        f"Stopped before running calls whose effects have already happened: {found}.",
        f"To accept what they did: {resume_with('--keep')}\nTo run them again: {resume_with('--fresh')}",
    )


def failure_of_halt(run: RunFolder, halt: Halt) -> Failure:
    lead = _REMEDIES.get(halt.cause, "Resume")
    return Failure(halt.stage, halt.cause, halt.message, str(run.journal), halt.next or resume_advice(run.id, lead))


def failure_of_fault(run: RunFolder, fault: FanfoldError) -> Failure:
    return failure_of_halt(run, halt_for(run.id, fault))


def _failure_of_workflow(run: RunFolder, ended: Return) -> Failure | None:
    if ended.returned and not ended.failure_message:
        return None
    stage, cause, evidence, trace = ended.phase or "workflow", "returned-failure", str(run.journal), None
    root = ended.error
    while isinstance(root, GroupFailed) and root.first_error:
        root = root.first_error
    look = ""
    if isinstance(root, CallFailed):
        stage, cause, evidence = root.label, root.cause, str(run.replay)
        if cause == "no-operator":
            advice = f"To ask the question: fanfold run --resume {run.id} --operator"
            return Failure(ended.phase or stage, cause, describe(root), str(run.journal), advice)
        look = f"See the call: fanfold calls {run.id} {root.call.id[:10]}\n"
    elif isinstance(root, Declined):
        cause = "declined"
    elif root is not None and not isinstance(root, GroupFailed):
        cause, trace = "workflow-error", user_traceback(root)
    elif root is not None:
        cause = root.cause or cause
    message = describe(ended.error) if ended.error else f"The workflow failed. {ended.failure_message}"
    return Failure(stage, cause, message, evidence, look + resume_advice(run.id, _REMEDIES.get(cause, "Resume")), trace)
