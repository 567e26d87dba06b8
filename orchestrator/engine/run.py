"""`Run`: all that a workflow can do."""

import copy
import inspect
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from evidence.records import AgentWork, CommandWork, Limits
from orchestrator.engine import checks, groups
from orchestrator.engine.errors import Outcome
from orchestrator.engine.session import Session

A = TypeVar("A")
B = TypeVar("B")
T = TypeVar("T")
Choice = TypeVar("Choice", bound=str)

Branches = Iterable[Awaitable[T] | Callable[[], Awaitable[T]]]
Stage = Callable[[A], Awaitable[T]]

_system_random = random.SystemRandom()  # not the module's, which a workflow may have seeded


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str


class GroupOptions(TypedDict, total=False):
    keys: Iterable[str | int] | None
    concurrency: int | None
    title: str | None


class Run:
    def __init__(self, session: Session) -> None:
        self._session = session

    @overload
    async def agent(
        self, prompt: str, *, label: str, choice: Sequence[Choice], title: str | None = None, model: str | None = None
    ) -> Choice: ...
    @overload
    async def agent(
        self, prompt: str, *, label: str, choice: None = None, title: str | None = None, model: str | None = None
    ) -> str: ...
    async def agent(
        self,
        prompt: str,
        *,
        label: str,
        choice: Sequence[str] | None = None,
        title: str | None = None,
        model: str | None = None,
    ) -> str:
        """The child's whole answer, or one of `choice`. Raises CallFailed."""
        resolved, identity = self._session.resolve_model(model)
        choices = () if choice is None else checks.choices(choice)
        work = AgentWork(checks.text("The prompt", prompt, may_be_blank=False), resolved, choices)
        shown = None if title is None else checks.text("title", title)
        answer: str = await self._session.call(_label(label), work, Limits(), title=shown, model=identity)
        return answer

    async def command(
        self,
        argv: Sequence[str | PathLike[str]],
        *,
        label: str,
        stdin: str | None = None,
        timeout: float | None = None,
        idempotent: bool = False,
    ) -> CommandResult:
        """Runs a program on a worker, in the project's root. A non-zero exit is a result, not a failure.

        Say `idempotent` only if running it twice, or again after it was cut off, does no harm.
        """
        work = CommandWork(checks.argv(argv), None if stdin is None else checks.text("stdin", stdin))
        limits = Limits(None if timeout is None else checks.seconds("timeout", timeout))
        result = await self._session.call(_label(label), work, limits, sees=True, idempotent=bool(idempotent))
        return CommandResult(**result)

    @overload
    async def parallel(
        self, branches: Branches[T], *, on_failure: Literal["raise"] = "raise", **options: Unpack[GroupOptions]
    ) -> list[T]: ...
    @overload
    async def parallel(
        self, branches: Branches[T], *, on_failure: Literal["collect"], **options: Unpack[GroupOptions]
    ) -> list[Outcome[T]]: ...
    async def parallel(
        self, branches: Branches[T], *, on_failure: str = "raise", **options: Unpack[GroupOptions]
    ) -> list[Any]:
        """Runs the branches side by side, and returns their results in declared order."""
        members = checks.as_list("The list of branches", branches)
        try:
            checks.branches(members)
            group = groups.Group(self._session, "parallel", members, on_failure=on_failure, **options)
            return await group.run(groups.run_branch)
        finally:
            for member in members:
                if inspect.iscoroutine(member):
                    member.close()

    @overload
    async def pipeline(
        self,
        items: Iterable[A],
        stage: Stage[A, T],
        /,
        *,
        on_failure: Literal["raise"] = "raise",
        **options: Unpack[GroupOptions],
    ) -> list[T]: ...
    @overload
    async def pipeline(
        self,
        items: Iterable[A],
        first: Stage[A, B],
        second: Stage[B, T],
        /,
        *,
        on_failure: Literal["raise"] = "raise",
        **options: Unpack[GroupOptions],
    ) -> list[T]: ...
    @overload
    async def pipeline(
        self,
        items: Iterable[Any],
        *stages: Callable[[Any], Any],
        on_failure: Literal["raise"] = "raise",
        **options: Unpack[GroupOptions],
    ) -> list[Any]: ...
    @overload
    async def pipeline(
        self,
        items: Iterable[Any],
        *stages: Callable[[Any], Any],
        on_failure: Literal["collect"],
        **options: Unpack[GroupOptions],
    ) -> list[Outcome[Any]]: ...
    async def pipeline(
        self,
        items: Iterable[Any],
        *stages: Callable[[Any], Any],
        on_failure: str = "raise",
        **options: Unpack[GroupOptions],
    ) -> list[Any]:
        """Takes each item through the stages on its own, and returns the last values in the items' order."""
        members = checks.as_list("The list of items", items)
        checks.stages(stages)
        group = groups.Group(self._session, "pipeline", members, on_failure=on_failure, **options)
        return await group.run(partial(groups.run_stages, stages))

    def items(self) -> list[Any]:
        """The caller's items, in order."""
        return [item if isinstance(item, str) else copy.deepcopy(item) for item in self._session.items]

    def phase(self, name: str) -> None:
        """Names what this branch is doing from here on."""
        branch = self._session.branch()
        branch.phase = checks.text("A phase's name", name, may_be_blank=False)
        if not branch.keys:
            self._session.tally.phase = name
        self._session.say("phase", name, branch.keys)

    def log(self, text: str) -> None:
        self._session.say("log", str(text), self._session.branch().keys)

    def now(self) -> datetime:
        """The time, in UTC. A resume gets the same value."""
        return datetime.fromtimestamp(self._session.draw("now", time.time), UTC)

    def random(self) -> float:
        """At least 0 and below 1. A resume gets the same value."""
        return self._session.draw("random", _system_random.random)


def _label(label: str) -> str:
    return checks.text("label", label, may_be_blank=False)
