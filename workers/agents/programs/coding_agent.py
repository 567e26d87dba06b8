"""A conversation with a coding agent: one process for each thing that we say, all in one of its sessions."""

import asyncio
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evidence.estimates import most_tokens
from evidence.records import Trouble, Usage
from evidence.work import AgentWork
from workers.agents.models import ACCOUNT_VARIABLES, argv_of, gets_account
from workers.agents.programs.access import environment_without_logins, may_write, named_key
from workers.agents.programs.errors import how_it_ended
from workers.agents.programs.stream import Session, Stream
from workers.context import Context, CutOff, Failed
from workers.tools.processes import Ended, NotStarted, run_program

_GO_ON = "An error of the provider's interrupted you. Go on from where you stopped, and then give your whole answer."


@dataclass
class Start:
    """How to start the agent once."""

    arguments: list[str]
    environment: dict[str, str]
    stdin: str


@dataclass(frozen=True)
class Program:
    name: str
    package: str  # on npm
    # From the work, the context, what to say, the session to resume, and a folder that lasts as long as the process.
    # It may block.
    prepare: Callable[[AgentWork, Context, str, str | None, Path], Start]
    stream: type[Stream]
    no_session: str  # on its standard error, when it can't find the session to resume


class CodingAgent:
    def __init__(self, program: Program, work: AgentWork, context: Context) -> None:
        named_key(work.model)  # so that a missing one fails the call before any permit
        self._program = program
        self._work = work
        self._context = context
        self._before = context.request.continues
        self._session = Session.of(self._before.state) if self._before else Session()
        self._has_worked = False

    async def turn(self, text: str) -> str:
        trouble: Trouble | None = None
        asked = text
        while True:
            await self._context.admit(most_tokens(text), trouble)
            if may_write(self._work):
                await self._context.begin_effect()
            stream, ended = await self._run(text)
            if not stream.opened:
                self._forget_lost_session(stream, ended)
                asked = text = self._work.prompt
                trouble = None
                continue
            ending = self._ending(stream, ended)
            if isinstance(ending, str):
                return ending
            stream.transcribe_answer()
            if isinstance(ending, Failed):
                raise ending
            # One that died at its start may not have saved what we said, and would answer the bare note.
            text, trouble = _GO_ON if stream.settled or stream.has_acted else f"{_GO_ON}\n\n{asked}", ending

    def state(self) -> str | None:
        return self._session.state()

    async def _run(self, text: str) -> tuple[Stream, Ended]:
        program, work, context = self._program, self._work, self._context
        stream = program.stream(work, context, self._session)
        withheld = [name for name, key in ACCOUNT_VARIABLES.items() if not gets_account(work.model, key)]
        environment = {name: text for name, text in environment_without_logins(context).items() if name not in withheld}
        with tempfile.TemporaryDirectory(prefix="fanfold-") as scratch:
            try:
                start = await asyncio.to_thread(program.prepare, work, context, text, self._session.id, Path(scratch))
                ended = await run_program(
                    [*argv_of(work.model), *start.arguments],
                    context,
                    environment=environment | start.environment,
                    stdin=start.stdin,
                    transcribe=False,
                    listen=stream.listen,
                    sweep=work.tools != "none",
                )
            except NotStarted as error:
                remedy = f"Install it there with `npm install -g {program.package}`, or set the model's command."
                raise self._unavailable(f"{error} {remedy}") from None
            except Failed as failure:
                raise self._unavailable(str(failure)) from None
            finally:
                if stream.owes_usage:
                    context.usage += Usage(cost=None)
        self._has_worked = self._has_worked or stream.opened
        return stream, ended

    def _forget_lost_session(self, stream: Stream, ended: Ended) -> None:
        """Returns if the call may start over. Any other start that came to nothing fails it."""
        context, before = self._context, self._before
        name, worker = self._program.name, context.worker
        if not (self._session.id and self._program.no_session in ended.stderr):
            if may_write(self._work) and (ended.exit_code == 0 or stream.halt or stream.has_acted):
                problem = f"{name} ran, but Fanfold can't read its events. Is its version one that is supported?"
                raise CutOff("provider-error", problem)
            remedy = f"Check that {name} works and is logged in on {worker}."
            raise self._unavailable(f"It didn't begin, since {name} {how_it_ended(ended, context)} {remedy}")
        had_effect = (self._has_worked and context.effect) or (before and before.effect)
        if had_effect and not context.request.call.idempotent:
            raise self._unavailable(
                f"{name} has no session {self._session.id} on {worker}. Resume on the machine where the call began, "
                "or start it over with --fresh."
            )
        context.transcribe("worker", f"{name} has no session {self._session.id} here, so it starts over.")
        self._session = Session()

    def _unavailable(self, message: str) -> Failed:
        self._context.effect = self._context.effect and self._has_worked
        return Failed("model-unavailable", message)

    def _ending(self, stream: Stream, ended: Ended) -> str | Trouble | Failed:
        if stream.settled:
            return stream.halt or stream.problem or stream.answer
        message = f"It gave no result, and {self._program.name} {how_it_ended(ended, self._context)}"
        if may_write(self._work):
            return CutOff(stream.halt.cause, str(stream.halt)) if stream.halt else CutOff("provider-error", message)
        return stream.halt or Trouble("error", message)
