"""One run's state as its workflow sees it, and the path of a call: identify, replay or execute, fold."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, Protocol

from evidence.documents import Divergence, ReplayCounts, Status
from evidence.journal import CallEnded, CallStarted, JournalRecord, Said
from evidence.records import AgentWork, Blamed, Call, Drawn, Limits, Model, ReplayRecord, Settled, Work
from evidence.redaction import Redactor
from orchestrator.engine.branch import Branch, Occurrences, current_branch
from orchestrator.engine.errors import CallFailed, Halted, WorkflowError
from orchestrator.engine.gate import Gate
from orchestrator.engine.replay import Fresh, Hold, Replay, Reuse

_OVERLAP = (
    "Two calls or groups overlap in one branch, as with asyncio.gather or create_task, so their order can't be "
    "replayed. Use `await run.parallel([...])` or `await run.pipeline(items, ...)` instead."
)


@dataclass(frozen=True)
class Halt:
    """Why a run ends before its workflow does."""

    status: Status
    stage: str
    cause: str
    message: str
    next: str | None = None  # what to do, if it isn't simply to resume


@dataclass
class Tally:
    done: int = 0
    failed: int = 0
    unstarted_branches: int = 0
    phase: str | None = None
    replay: ReplayCounts = field(default_factory=ReplayCounts)


class Stage(Protocol):
    """Where a session's calls are performed and recorded: for real, or in a dry run."""

    def journal(self, event: JournalRecord) -> None: ...

    def record(self, record: ReplayRecord) -> None: ...

    def decided(self, call: Call, decision: Reuse | Fresh | Hold) -> None: ...

    async def outwait_inherited(self, call: Call) -> None: ...

    async def perform(self, call: Call, work: Work, limits: Limits, on_start: Callable[[], None]) -> Settled:
        """Calls `on_start` when the call has a slot, before each execution."""

    def is_uncertain(self, call: Call) -> bool: ...


class Session:
    def __init__(
        self,
        stage: Stage,
        replay: Replay,
        gate: Gate,
        *,
        items: list[Any],
        resolve_model: Callable[[str | None], tuple[Model, tuple[str, str]]],
        redactor: Redactor,
        resumed: bool,
    ) -> None:
        self.stage = stage
        self.gate = gate
        self.items = items
        self.resolve_model = resolve_model
        self.redactor = redactor
        self.tally = Tally()
        self.halt: Halt | None = None
        self.held: Counter[tuple[str, str]] = Counter()  # by label and reason
        self.on_abort: Callable[[], None] = lambda: None
        self.on_say: Callable[[Said], None] = lambda _: None
        self._replay = replay
        self._resumed = resumed
        self._occurrences = Occurrences()

    def drain(self, halt: Halt) -> None:
        """No call starts from now on. Those in flight finish."""
        self.halt = self.halt or halt

    def abort(self, halt: Halt) -> None:
        """Cuts the workflow off."""
        self.halt = halt if self.halt is None or halt.status == "cancelled" else self.halt
        self.on_abort()

    def say(self, source: Literal["phase", "log", "notice", "error"], text: str, keys: tuple[str, ...] = ()) -> None:
        event = Said(time.time(), source, self.redactor.text(text), keys)
        self.stage.journal(event)
        self.on_say(event)

    def branch(self) -> Branch:
        try:
            return current_branch.get()
        except LookupError:
            raise WorkflowError("`run` works only inside its workflow, on the workflow's own thread.") from None

    def occupy_branch(self) -> Branch:
        branch = self.branch()
        if branch.busy:
            self.abort(Halt("failed", branch.phase or "workflow", "workflow-error", _OVERLAP))
            raise WorkflowError(_OVERLAP)
        branch.busy, branch.last_nonzero_exit = True, None
        return branch

    def branch_failed(self, branch: Branch) -> None:
        if branch.last_nonzero_exit:
            self.stage.record(Blamed(branch.last_nonzero_exit))

    def draw(self, kind: str, fresh_value: Callable[[], float]) -> float:
        identity = self._occurrences.next(self.branch(), kind)
        value = self._replay.drawn.get(identity)
        if value is None:
            value = fresh_value()
            self.stage.record(Drawn(identity, value))
        return value

    async def call(
        self,
        label: str,
        work: Work,
        limits: Limits,
        *,
        title: str | None = None,
        model: tuple[str, str] | None = None,
        sees: bool = False,
        idempotent: bool = False,
    ) -> Any:
        """`sees`: its answer may depend on the world, and not only on its request."""
        branch = self.occupy_branch()
        try:
            call = self._occurrences.identify(branch, label, work, model, sees=sees, idempotent=idempotent)
            if self._resumed:
                await self.stage.outwait_inherited(call)
            record = self._reusable(call, work, branch)
            replayed = isinstance(record, Settled)
            if not isinstance(record, Settled):
                record = await self._perform(call, work, limits, branch, title, record)
        finally:
            branch.busy = False
        return self._deliver(call, record, branch, replayed)

    def _reusable(self, call: Call, work: Work, branch: Branch) -> Settled | Fresh:
        decision = self._replay.decide(call)
        if isinstance(decision, Reuse) and decision.kept and not _fits(decision.record.outcome.value, work):
            decision = Fresh("its request changed")
        if call.causes and branch.blocked_by and not isinstance(decision, Reuse):
            message = f"It was not started, since {branch.blocked_by.name}, which comes before it, is unconfirmed."
            raise CallFailed(call, "unconfirmed", message)
        self.stage.decided(call, decision)
        if isinstance(decision, Hold):
            self._hold(call, decision)
        if isinstance(decision, Fresh):
            return decision
        self.tally.replay.replayed_calls += 1
        if decision.kept:
            self.tally.replay.kept_calls += 1
            self.stage.record(Settled(decision.record.execution, call, decision.record.outcome, "kept"))
        return decision.record

    def _hold(self, call: Call, hold: Hold) -> NoReturn:
        self.held[call.label, hold.reason] += 1
        raise Halted

    async def _perform(
        self, call: Call, work: Work, limits: Limits, branch: Branch, title: str | None, fresh: Fresh
    ) -> Settled:
        started = False

        def on_start() -> None:
            nonlocal started
            if self.halt or self.held:
                raise Halted
            if not started:
                started = True
                counts = self.tally.replay
                counts.fresh_calls += 1
                if self._resumed and counts.diverged_at is None:
                    counts.diverged_at = Divergence(call.id, call.name, fresh.reason)
                self.stage.journal(CallStarted(time.time(), call.id, call.label, call.keys, title, branch.phase))

        try:
            return await self.stage.perform(call, work, limits, on_start)
        except (asyncio.CancelledError, Halted):
            if started:
                self.stage.journal(CallEnded(time.time(), call.id, call.label, call.keys, cause="cancelled"))
                if not self.halt and self.stage.is_uncertain(call):
                    branch.blocked_by = call
            raise

    def _deliver(self, call: Call, record: Settled, branch: Branch, replayed: bool) -> Any:
        outcome = record.outcome
        usage = None if replayed else outcome.usage
        ended = (record.execution, outcome.cause, outcome.message, usage, outcome.model, replayed)
        self.stage.journal(CallEnded(time.time(), call.id, call.label, call.keys, *ended))
        branch.fold(record.execution)
        if outcome.cause:
            self.tally.failed += 1
            if outcome.cause == "unconfirmed":
                branch.blocked_by = call
            raise CallFailed(call, outcome.cause, outcome.message)
        self.tally.done += 1
        if call.idempotent and call.model is None and outcome.value["exit_code"] != 0:
            branch.last_nonzero_exit = record.execution
        return outcome.value


def _fits(value: Any, work: Work) -> bool:
    """Even with --keep, an answer must be of the kind that the call now asks for."""
    if isinstance(work, AgentWork):
        return isinstance(value, str) and (not work.choice or value in work.choice)
    return isinstance(value, dict) and "exit_code" in value
