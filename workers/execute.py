"""The only executor, embedded or not."""

import asyncio
import traceback
from typing import Any

from evidence.records import CallOutcome, Cause, CommandWork, Request
from workers.agents.command import run_command
from workers.agents.echo import echo
from workers.agents.models import ModelClients
from workers.context import Context, Failed


async def execute(request: Request, context: Context, clients: ModelClients) -> CallOutcome:
    """Whatever goes wrong becomes an outcome with a cause."""
    cause: Cause
    timeout = request.limits.timeout
    try:
        if timeout is None:
            value = await _answer(request, context, clients)
        else:
            value = await _answer_within(timeout, request, context, clients)
        return CallOutcome(context.redactor.value(value), None, "", context.usage, context.model, context.effect)
    except Failed as failure:
        cause, message = failure.cause, str(failure)
    except asyncio.CancelledError:
        if context.reporter.cancelled_as is None:
            raise
        cause = context.reporter.cancelled_as
        message = "Its Celery task was revoked." if cause == "revoked" else "It was cancelled."
    except Exception as error:
        cause, message = "internal-error", f"{type(error).__name__}: {error}"
        context.transcribe("error", traceback.format_exc())
    return CallOutcome(None, cause, context.redactor.text(message), context.usage, context.model, context.effect)


async def _answer_within(seconds: float, request: Request, context: Context, clients: ModelClients) -> Any:
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await _answer(request, context, clients)
    except TimeoutError:
        if deadline.expired():
            raise Failed("timeout", f"It passed its timeout of {seconds:g} s.") from None
        raise


async def _answer(request: Request, context: Context, clients: ModelClients) -> Any:
    work = request.work
    if isinstance(work, CommandWork):
        return await run_command(request, work, context)
    if work.model.api == "echo":
        return await echo(work, context)
    return await clients.converse(work, context)
