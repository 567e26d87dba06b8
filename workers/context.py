"""What a back end gets while it executes a call, and how it fails."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evidence.records import NO_RETRIES, Cause, Conversation, Entry, Reply, Request, Topic, Trouble, Turn, Usage
from evidence.redaction import Redactor, environment_without_keys
from workers.agents.clients import Clients
from workers.desk import Desk
from workers.job import Job


class Failed(Exception):
    """The call fails, and is not in the middle of a change."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause: Cause = cause


class CutOff(Failed):
    """The call fails, and may be in the middle of a change."""


class Suspended(Failed):
    """The call may not go on in this run. A resume takes it up."""

    def __init__(self, reason: str) -> None:
        super().__init__("cancelled", f"It was suspended, since {reason}.")


class NoPermit(BaseException):
    """The execution is no longer wanted, and has changed nothing."""


StandIn = Callable[["Context"], Awaitable[Any]]  # answers a test's calls, in place of every model and program


@dataclass(slots=True)
class Context:
    request: Request
    root: Path  # the project, as this worker mounts it
    worker: str
    desk: Desk
    job: Job
    variables: Mapping[str, str]  # the environment that the worker was started with
    redactor: Redactor
    clients: Clients
    shell_slots: asyncio.Semaphore
    stand_in: StandIn | None = None
    # Back ends keep these current, so that a call that is cut off still reports them.
    usage: Usage = field(default_factory=Usage)
    assumed: Usage | None = None
    model: str | None = None
    effect: bool = False
    fallback: bool = False
    files: dict[str, str] | None = None
    conversation: Conversation | None = None
    deadline: asyncio.Timeout | None = None
    requests: int = 0
    turns: int = 0
    tool_calls: int = 0

    @property
    def folder(self) -> Path:
        """Where the call works: its worktree, or the project."""
        worktree = self.request.work.worktree
        return self.root / worktree if worktree else self.root

    def environment(self) -> dict[str, str]:
        return environment_without_keys(self.variables, self.request.key_variables)

    async def begin_effect(self) -> None:
        """Returns once the orchestrator has recorded that this execution may change things."""
        if not self.effect:
            reply = await self.ask(None)
            if not (reply and reply.granted):
                raise NoPermit
            self.effect = True

    async def admit(self, input_tokens: int, trouble: Trouble | None = None) -> None:
        """Before each model request, or each start of a program that makes them.

        The run holds it for budgets, rate limits and backoff. `trouble` is how the one before it failed.
        """
        allowance = self.request.allowance
        self.requests += 1
        if self.requests == 1 and (allowance is None or input_tokens <= allowance):
            return
        if trouble:
            trouble.message = self.redactor.text(trouble.message)
        reply = await self.ask(Turn(input_tokens, self.usage, self.assumed, trouble))
        if reply is None:
            if trouble or allowance is not None:
                raise Suspended("its orchestrator is gone")
        elif trouble and reply.text == NO_RETRIES:
            raise Failed("provider-error", trouble.message)
        elif not reply.granted:
            raise Suspended(reply.text)

    async def ask(self, about: Topic | None, *, timed: bool = False) -> Reply | None:
        with self.waiting(timed=timed):
            return await self.desk.ask(self.request.execution, about)

    @contextmanager
    def waiting(self, *, timed: bool = False) -> Iterator[None]:
        """The wait is no stall, and counts against the timeout only if `timed`."""
        self.job.stalls_at = math.inf
        deadline = None if timed or (self.deadline and self.deadline.expired()) else self.deadline
        clock = asyncio.get_running_loop().time
        left = 0.0
        if deadline:
            left = (deadline.when() or math.inf) - clock()
            deadline.reschedule(None)
        yield
        if deadline:
            deadline.reschedule(clock() + left)
        self.progress()

    def progress(self) -> None:
        if seconds := self.request.limits.stall_seconds:
            self.job.stalls_at = time.monotonic() + seconds

    def count_turn(self) -> None:
        """Before each of the model's turns."""
        if self.turns == (most := self.request.limits.max_turns):
            raise Failed("turn-limit", f"It had no answer after its {most} turn(s). Raise max_turns.")
        self.turns += 1

    def count_tool_calls(self, count: int = 1) -> None:
        """Before they run."""
        most = self.request.limits.max_tool_calls
        if most is not None and self.tool_calls + count > most:
            raise Failed("tool-call-limit", f"It wanted more than its {most} tool call(s). Raise max_tool_calls.")
        self.tool_calls += count

    def transcribe(self, role: str, text: str) -> None:
        self.progress()
        self.desk.append(Entry(self.request.execution, time.time(), role, self.redactor.text(text)))
