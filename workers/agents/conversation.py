"""An agent's call on any back end: ask, check the answer, correct it once, check the files."""

import asyncio
import hashlib
from pathlib import Path
from typing import Any

from evidence.records import Check, Conversation
from evidence.work import AgentWork
from workers.agents import answers, backends, failures
from workers.agents.backends import Backend
from workers.context import Context, CutOff, Failed, NoPermit, Suspended


async def converse(work: AgentWork, context: Context, backend: Backend | None = None) -> Any:
    context.progress()
    before = context.request.continues
    backend = backend or await backends.begin(work, context)
    try:
        value = await _answer(work, backend, before.note if before else work.prompt, context)
        if work.writes and (context.stand_in or work.model.api != "echo"):  # echo itself writes nothing
            context.files = await asyncio.to_thread(delivered, work, context.folder)
        return value
    except NoPermit:
        if not context.turns and not before:
            raise
        failure: Failed = Suspended("it got no permit to make changes")
    except CutOff:
        raise
    except Failed as error:
        failure = error
    _save(backend, failure, context)
    raise failure


async def _answer(work: AgentWork, backend: Backend, text: str, context: Context) -> Any:
    for correcting in (False, True):
        reply = await backend.turn(text)
        if not reply.strip():
            raise failures.empty()
        try:
            return await _accept(work, reply, context)
        except answers.InvalidAnswer as invalid:
            problem = str(invalid)
        context.transcribe("assistant", reply)
        if not correcting:
            text = f"{problem} {answers.instructions_for(work)}"
            context.transcribe("user", text)
    if work.fallback is None:
        raise Failed("invalid-answer", f"{problem} A correction didn't help.")
    context.fallback = True
    context.transcribe("worker", f"{problem} The call's fallback is taken instead.")
    return work.fallback[0]


async def _accept(work: AgentWork, text: str, context: Context) -> Any:
    if work.checked_by_run:
        value = context.redactor.value(answers.parse(work, text))
        if reply := await context.ask(Check(value)):
            if not reply.granted:
                raise answers.InvalidAnswer(f"The answer doesn't fit the schema: {reply.text}.")
            return value
    return answers.accept(work, text)


def delivered(work: AgentWork, folder: Path) -> dict[str, str]:
    digests = {}
    for name in work.writes:
        path = folder / name
        if not path.is_file() or not path.stat().st_size:
            raise Failed("missing-file", f"It had to deliver {name}, which is missing or empty.")
        with path.open("rb") as file:
            digests[str(Path(work.worktree or "", name))] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _save(backend: Backend, failure: Failed, context: Context) -> None:
    """A call never starts over after an effect, and a suspended one doesn't pay again for the turns that it had."""
    before = context.request.continues
    effect = context.effect or (before is not None and before.effect)
    wanted = isinstance(failure, Suspended) or (effect and not context.request.call.idempotent)
    if wanted and (state := backend.state()):
        problem = f"Your last try failed. {failure} " if failure.cause in ("missing-file", "invalid-answer") else ""
        note = f"{problem}Go on with the task from where you stopped, and then give your whole answer."
        context.conversation = Conversation(context.redactor.text(state), note, effect)
