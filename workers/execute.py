"""The only executor, embedded or not."""

import asyncio
import traceback
from typing import Any

from evidence.records import CallOutcome, Cause
from evidence.work import CommandWork
from workers.agents.command import run_command
from workers.agents.conversation import converse
from workers.context import Context, Failed

_CUT_OFF_AS: dict[Cause, str] = {
    "revoked": "Its Celery task was revoked.",
    "stalled": "It made no progress for too long. If that is in order, raise the setting stall_seconds.",
}


async def execute(context: Context) -> CallOutcome:
    """Whatever goes wrong becomes an outcome with a cause."""
    cause: Cause | None = context.job.cancelled_as
    if cause:
        return _outcome(context, None, cause, f"It was {cause} unstarted.")
    timeout = context.request.limits.timeout
    try:
        value = await (_answer(context) if timeout is None else _answer_within(timeout, context))
        return _outcome(context, context.redactor.value(value), None, "")
    except Failed as failure:
        cause, message = failure.cause, str(failure)
    except asyncio.CancelledError:
        # A library may let one of its own escape. Without an outcome, the run would wait for ever.
        cause = context.job.cancelled_as or "internal-error"
        if context.job.cancelled_as is None and (task := asyncio.current_task()) and task.cancelling():
            raise
        message = _CUT_OFF_AS.get(cause, "It was cancelled.")
    except Exception as error:
        cause, message = "internal-error", f"{type(error).__name__}: {error}"
        context.transcribe("error", traceback.format_exc())
    return _outcome(context, None, cause, context.redactor.text(message))


def _outcome(context: Context, value: Any, cause: Cause | None, message: str) -> CallOutcome:
    before, conversation = context.request.continues, context.conversation
    if cause and conversation is None and not context.effect:
        conversation = before  # nothing has changed since, so it is still a safe place to go on from
    effect = context.effect or (before is not None and before.effect)
    reported = (context.usage, context.model, effect, context.assumed, context.fallback, context.files)
    return CallOutcome(value, cause, message, *reported, conversation)


async def _answer_within(seconds: float, context: Context) -> Any:
    try:
        async with asyncio.timeout(seconds) as context.deadline:
            return await _answer(context)
    except TimeoutError:
        if context.deadline and context.deadline.expired():
            raise Failed("timeout", f"It passed its timeout of {seconds:g} s.") from None
        raise


async def _answer(context: Context) -> Any:
    if context.stand_in:
        return await context.stand_in(context)
    work = context.request.work
    if isinstance(work, CommandWork):
        return await run_command(work, context)
    return await converse(work, context)
