"""`Run`: all that a workflow can do."""

import inspect
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar, Unpack, get_args, overload

from evidence.documents import Artifact
from evidence.work import CommandWork, Limits
from orchestrator.engine import checks, children, documents, fusion, groups, handoffs
from orchestrator.engine.agent_calls import AgentOptions, agent_call, place_in_worktree
from orchestrator.engine.errors import CallFailed, Outcome
from orchestrator.engine.scope import current_scope
from orchestrator.engine.session import Session
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.verdicts import Profile, Verdict
from orchestrator.engine.worktrees import Worktree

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
        self, prompt: str, *, label: str, choice: Sequence[Choice], **options: Unpack[AgentOptions]
    ) -> Choice: ...
    @overload
    async def agent(self, prompt: str, *, label: str, output: type[T], **options: Unpack[AgentOptions]) -> T: ...
    @overload
    async def agent(
        self, prompt: str, *, label: str, choice: None = None, output: None = None, **options: Unpack[AgentOptions]
    ) -> str: ...
    @overload
    async def agent(
        self,
        prompt: str,
        *,
        label: str,
        choice: Sequence[str] | None = None,
        output: Any = None,
        **options: Unpack[AgentOptions],
    ) -> Any: ...
    async def agent(
        self,
        prompt: str,
        *,
        label: str,
        choice: Sequence[str] | None = None,
        output: Any = None,
        **options: Unpack[AgentOptions],
    ) -> Any:
        """The child's whole answer, one of `choice`, or a value that fits `output`. Raises CallFailed."""
        spec, contract = agent_call(self._session, prompt, label, choice, output, options)
        value = await self._session.call(spec)
        return contract.build(value) if contract else value

    @overload
    async def try_agent(
        self, prompt: str, *, label: str, choice: Sequence[Choice], **options: Unpack[AgentOptions]
    ) -> Outcome[Choice]: ...
    @overload
    async def try_agent(
        self, prompt: str, *, label: str, output: type[T], **options: Unpack[AgentOptions]
    ) -> Outcome[T]: ...
    @overload
    async def try_agent(
        self, prompt: str, *, label: str, choice: None = None, output: None = None, **options: Unpack[AgentOptions]
    ) -> Outcome[str]: ...
    @overload
    async def try_agent(
        self,
        prompt: str,
        *,
        label: str,
        choice: Sequence[str] | None = None,
        output: Any = None,
        **options: Unpack[AgentOptions],
    ) -> Outcome[Any]: ...
    async def try_agent(
        self,
        prompt: str,
        *,
        label: str,
        choice: Sequence[str] | None = None,
        output: Any = None,
        **options: Unpack[AgentOptions],
    ) -> Outcome[Any]:
        """As `agent`, but a failed call is an Outcome that is not `ok`."""
        try:
            return Outcome(label, True, await self.agent(prompt, label=label, choice=choice, output=output, **options))
        except CallFailed as failure:
            return Outcome(label, False, None, failure.cause, failure.message)

    async def command(
        self,
        argv: Sequence[str | PathLike[str]],
        *,
        label: str,
        stdin: str | None = None,
        worktree: Worktree | None = None,
        timeout: float | None = None,
        idempotent: bool = False,
        queue: str | None = None,
    ) -> CommandResult:
        """Runs a program on a worker, in the project's root or the worktree. A non-zero exit is a result.

        Say `idempotent` only if running it twice, or again after it was cut off, does no harm.
        """
        work = CommandWork(checks.argv(argv), None if stdin is None else checks.text("stdin", stdin))
        limits = Limits(self._session.brief.limits.timeout if timeout is None else checks.seconds("timeout", timeout))
        spec = CallSpec(
            checks.label(label), work, limits, sees=True, idempotent=bool(idempotent), queue=checks.queue(queue)
        )
        place_in_worktree(spec, worktree)
        return CommandResult(**await self._session.call(spec))

    async def worktree(self, label: str, ref: str = "HEAD", *, setup: Sequence[str] | None = None) -> Worktree:
        """A git worktree, pinned to the commit that `ref` names now. `setup` is a command that makes it usable."""
        argv = None if setup is None else checks.argv(setup)
        return await Worktree.open(self._session, checks.label(label), checks.text("ref", ref), argv)

    async def fusion(
        self,
        question: str,
        *,
        members: Sequence[str | fusion.Seat],
        judge: str | fusion.Seat,
        label: str = "fusion",
        quorum: int | None = None,
        context: str | None = None,
        choice: Sequence[str] | None = None,
        output: Any = None,
        **options: Unpack[AgentOptions],
    ) -> Any:
        """The judge's answer, from the members'. Raises GroupFailed if fewer than `quorum` answer: by default, all."""
        panel = fusion.Panel(question, context, members, judge, quorum, label)
        prompt, judging = await panel.hear_members(self._session, choice, output, options)
        return await self.agent(prompt, label=panel.judges_label, choice=choice, output=output, **judging)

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

    @overload
    def items(self, model: None = None) -> list[Any]: ...
    @overload
    def items(self, model: type[T]) -> list[T]: ...
    def items(self, model: Any = None) -> list[Any]:
        """The caller's items, in order: strings from lines, dicts from rows, or instances of a pydantic `model`."""
        return self._session.items.hand_out(model)

    async def await_operator(
        self, prompt: str, *, options: Iterable[str] | None = None, artifacts: Iterable[Artifact] = ()
    ) -> str:
        """Parks this branch until a person answers, with `fanfold continue`. Returns the answer, or raises Declined."""
        return handoffs.await_operator(self._session, prompt, options, artifacts)

    async def invoke_workflow(
        self,
        target: str | PathLike[str] | Callable[..., Any],
        *,
        key: str | int,
        input: Any = None,
        items: Iterable[Any] | None = None,
    ) -> Any:
        """Runs another workflow as a saved child, and returns its value as JSON holds it."""
        return await children.invoke(self._session, Run, target, key, input, items)

    def publish_artifact(self, name: str, text: str, *, primary: bool = False) -> Artifact:
        """Writes a document to the run's outputs/."""
        return documents.publish(self._session, name, text, primary)

    def consume_artifact(self, ref: Artifact | Mapping[str, str]) -> str:
        """Its text, if that is still what was published."""
        return documents.consume(self._session, ref)

    def prompt_file(self, path: str | PathLike[str], /, **values: object) -> str:
        """A file beside the workflow, with each {{name}} filled in. A missing or unused value is an error."""
        return documents.fill_prompt(self._session, path, values)

    def check_source(self, path: str | PathLike[str], profile: Profile | None = None) -> Verdict:
        """What `fanfold check` says of a file in the project, as it is now. A missing file fails the check."""
        checks.one_of("profile", profile, get_args(Profile))
        current_scope.get().basis.looked = True
        return self._session.brief.library.check_source(self._session.root / path, profile)

    @property
    def workspace_dir(self) -> Path:
        """This lineage's own folder, relative to the project."""
        return Path(self._session.brief.workspace)

    def phase(self, name: str) -> None:
        """Names what this branch is doing from here on."""
        branch = self._session.branch()
        branch.phase = checks.text("A phase's name", name, may_be_blank=False)
        if not branch.keys:
            self._session.tally.phase = name
        self._session.voice.say("phase", name, branch.keys)

    def log(self, text: str) -> None:
        self._session.voice.say("log", str(text), self._session.branch().keys)

    def now(self) -> datetime:
        """The time, in UTC. A resume gets the same value."""
        return datetime.fromtimestamp(self._session.draw("now", time.time), UTC)

    def random(self) -> float:
        """At least 0 and below 1. A resume gets the same value."""
        return self._session.draw("random", _system_random.random)
