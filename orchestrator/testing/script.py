"""Answers by label, standing in for every back end."""

import inspect
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from evidence.records import Cause
from evidence.work import AgentWork, CommandWork
from orchestrator.engine.run import CommandResult
from orchestrator.engine.values import to_json
from workers.agents.command import run_command
from workers.agents.conversation import converse
from workers.context import Context, Failed

REAL: Any = object()  # as a command's answer: run the program


class Unscripted(AssertionError):
    """The workflow made a call that the script has no fitting answer for."""


@dataclass(frozen=True)
class Ask:
    """One call that was executed."""

    label: str
    keys: tuple[str, ...]  # of its branch
    prompt: str  # for a command, its standard input
    argv: tuple[str, ...]  # empty for an agent
    tools: str
    folder: Path  # where it works: the project, or its worktree


@dataclass(frozen=True)
class Fail:
    """The call fails, before it has changed anything."""

    cause: Cause = "provider-error"
    message: str = "The script made it fail."


class InTurn:
    """Answers for a label's first, second and later calls. Each branch counts for itself, so timing doesn't matter."""

    def __init__(self, *answers: Any) -> None:
        self.answers = answers


class Script:
    def __init__(self, answers: Mapping[str, Any]) -> None:
        self.asks: list[Ask] = []
        self.errors: list[BaseException] = []
        self._answers = answers
        self._turns: Counter[tuple[str, tuple[str, ...]]] = Counter()

    async def __call__(self, context: Context) -> Any:
        work, call = context.request.work, context.request.call
        if isinstance(work, AgentWork):
            ask = Ask(call.label, call.keys, work.prompt, (), work.tools, context.folder)
            await context.admit(0)
        else:
            ask = Ask(call.label, call.keys, work.stdin or "", work.argv, "all", context.folder)
        self.asks.append(ask)
        try:
            answer = await self._answer_to(ask)
        except BaseException as error:  # pytest's own failures are no Exceptions
            if context.job.cancelled_as:
                raise
            # Kept for the test, since the workflow may handle a failed call.
            self.errors.append(error)
            raise Failed("internal-error", f"The script failed: {error}") from None
        if isinstance(answer, Fail):
            raise Failed(answer.cause, answer.message)
        if ask.tools in ("write", "all"):
            await context.begin_effect()
        if isinstance(work, CommandWork):
            return await run_command(work, context) if answer is REAL else asdict(answer)
        is_raw = isinstance(answer, str) and (work.schema or {}).get("type") != "string"
        return await converse(work, context, _Repeater(answer if is_raw else to_json(answer).decode()))

    async def _answer_to(self, ask: Ask) -> Any:
        if ask.label not in self._answers:
            raise Unscripted(f"The script has no answer for {ask.label!r}. It has: {', '.join(self._answers)}.")
        answer = self._answers[ask.label]
        if isinstance(answer, InTurn):
            turn = self._turns[ask.label, ask.keys]
            self._turns[ask.label, ask.keys] += 1
            if turn >= len(answer.answers):
                raise Unscripted(f"{ask.label!r} has {len(answer.answers)} answer(s), and was called once more.")
            answer = answer.answers[turn]
        answer = answer(ask) if callable(answer) else answer
        answer = await answer if inspect.isawaitable(answer) else answer
        answer = CommandResult(0, answer, "") if ask.argv and isinstance(answer, str) else answer
        if not isinstance(answer, Fail) and bool(ask.argv) != (answer is REAL or isinstance(answer, CommandResult)):
            wanted = "a command: give a string, a CommandResult or REAL" if ask.argv else "an agent: give its answer"
            raise Unscripted(f"{ask.label!r} is {wanted}.")
        return answer


class _Repeater:
    """A model that says the same when it is corrected."""

    def __init__(self, reply: str) -> None:
        self._reply = reply

    async def turn(self, text: str) -> str:
        return self._reply

    def state(self) -> str | None:
        return "scripted"  # with none, a failure after an effect would be unconfirmed
