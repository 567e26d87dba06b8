"""One run's state as its workflow sees it, and the path of a call: identify, replay or execute, fold."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from evidence.documents import Artifact, Divergence, Question, ReplayCounts
from evidence.errors import Displaced
from evidence.journal import CallEnded, CallStarted
from evidence.records import Blamed, Call, Drawn, Settled
from evidence.run_folder import RunFolder
from evidence.work import Tools
from orchestrator.engine import caps
from orchestrator.engine.branch import Branch, Occurrences, current_branch, digest
from orchestrator.engine.brief import Brief
from orchestrator.engine.errors import CallFailed, Halt, Halted, WorkflowError
from orchestrator.engine.gate import Gate
from orchestrator.engine.halting import Halting
from orchestrator.engine.item_endings import charge_item
from orchestrator.engine.items import Items
from orchestrator.engine.ledger import Recorder
from orchestrator.engine.performing import OpenCall, Performer
from orchestrator.engine.replay import FAILED_BEFORE, Fresh, Hold, Replay, Reuse
from orchestrator.engine.reuse import decide
from orchestrator.engine.scope import Scope, current_scope
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.voice import Voice

_OVERLAP = (
    "Two calls or groups overlap in one branch, as with asyncio.gather or create_task, so their order can't be "
    "replayed. Use `await run.parallel([...])` or `await run.pipeline(items, ...)` instead."
)


@dataclass
class Tally:
    done: int = 0
    failed: int = 0
    unstarted_branches: int = 0
    phase: str | None = None
    replay: ReplayCounts = field(default_factory=ReplayCounts)


class Session:
    def __init__(
        self,
        brief: Brief,
        run: RunFolder | None,
        replay: Replay,
        gate: Gate,
        performer: Performer,
        recorder: Recorder,
        halting: Halting,
        voice: Voice,
    ) -> None:
        """With no `run`, for a dry run."""
        self.brief = brief
        self.gate = gate
        self.performer = performer
        self.recorder = recorder
        self.halting = halting
        self.voice = voice
        self.scope = Scope(brief.loaded, brief.items, run)
        self.root = brief.project.root
        self.resumed = bool(brief.past.runs)
        self.is_dry = run is None
        self.lineage = brief.past.runs[0].id if self.resumed else run.id if run else ""  # its first run's id
        self.parked: list[Question] = []
        self.unstored: dict[Artifact, bytes] = {}  # what a dry run has published
        self.tidy_at_end: list[Callable[[], Awaitable[object]]] = []
        self.tally = Tally()
        self.held: Counter[tuple[str, str]] = Counter()  # by label and reason
        self.moves = replay.moves
        self._replay = replay
        self._keep = frozenset(brief.keep)
        self._rested_on: set[str] = set()
        self._occurrences = Occurrences()

    @property
    def items(self) -> Items:
        return current_scope.get(self.scope).items

    @property
    def default_tools(self) -> Tools | None:
        return current_scope.get(self.scope).loaded.workflow.tools

    def branch(self) -> Branch:
        try:
            return current_branch.get()
        except LookupError:
            raise WorkflowError("`run` works only inside its workflow, on the workflow's own thread.") from None

    def occupy_branch(self) -> Branch:
        branch = self.branch()
        if branch.parked:
            raise Halted
        if branch.busy:
            self.halting.abort(Halt("failed", branch.phase or "workflow", "workflow-error", _OVERLAP))
            raise WorkflowError(_OVERLAP)
        branch.busy, branch.last_nonzero_exit = True, None
        return branch

    def branch_failed(self, branch: Branch) -> None:
        if branch.last_nonzero_exit:
            self.recorder.record(Blamed(branch.last_nonzero_exit))

    def draw(self, kind: str, fresh_value: Callable[[], float]) -> float:
        identity = self.next_identity(kind)
        value: float | None = self._replay.drawn.get(identity)
        if value is None:
            value = fresh_value()
            self.recorder.record(Drawn(identity, value))
        return value

    async def draw_slowly(
        self, identity: str, fresh_value: Callable[[], Awaitable[Any]], *, changes: bool = False
    ) -> Any:
        """`changes`: finding the value changes something, so a dry run can't."""
        if self.has_drawn(identity):
            return self._replay.drawn[identity]
        if changes:
            self._check_may_change()
        value = await fresh_value()
        self.recorder.record(Drawn(identity, value))
        return value

    def _check_may_change(self) -> None:
        branch = self.branch()
        if self.is_dry or branch.parked:
            raise Halted
        if before := branch.blocked_by:
            raise CallFailed(before, "unconfirmed", _not_started("A step on a worktree", before))
        try:
            self.recorder.check_lease()
        except Displaced as fault:
            self.halting.fail(fault)
            raise Halted from None

    def rest_on(self, what: str, text: str) -> None:
        """For source that is read only as the run goes. With nobody watching, an edit must not be paid for."""
        if what in self._rested_on:
            return
        identity, now = f"source {what}", digest(text.encode())
        if self.brief.unattended and self._replay.drawn.get(identity, now) != now:
            self.halting.drain(
                Halt("failed", "workflow", "source-changed", f"{what} has changed since the run was interrupted.")
            )
            raise Halted
        self._rested_on.add(what)
        self.recorder.record(Drawn(identity, now))

    def has_drawn(self, identity: str) -> bool:
        return identity in self._replay.drawn

    def next_identity(self, what: str) -> str:
        """The same in every run of the lineage, for this occurrence of `what` in this branch."""
        return self._occurrences.next(self.branch(), what)

    async def call(self, spec: CallSpec) -> Any:
        branch = self.occupy_branch()
        try:
            call = self._occurrences.identify(
                branch, spec.label, spec.work, spec.model, sees=spec.sees, idempotent=spec.idempotent
            )
            if self.resumed:
                await self.performer.outwait_inherited(call)
            record = self._reusable(call, spec, branch)
            replayed = isinstance(record, Settled)
            if not isinstance(record, Settled):
                record = await self._perform(call, spec, branch, record)
        finally:
            branch.busy = False
        return self._deliver(call, record, branch, replayed)

    def _reusable(self, call: Call, spec: CallSpec, branch: Branch) -> Settled | Fresh:
        decision = decide(self._replay, call, spec, self.root, self._keep)
        if call.causes and branch.blocked_by and not isinstance(decision, Reuse):
            raise CallFailed(call, "unconfirmed", _not_started("It", branch.blocked_by))
        self.performer.decided(call, decision)
        if isinstance(decision, Hold):
            self.held[call.label, decision.reason] += 1
            if decision.note:
                self.recorder.record(decision.note)
            raise Halted
        if isinstance(decision, Fresh):
            return decision
        self.tally.replay.replayed_calls += 1
        if decision.kept:
            self.tally.replay.kept_calls += 1
            run = self.scope.run.id if self.scope.run else None
            self.recorder.record(Settled(decision.record.execution, call, decision.record.outcome, "kept", run))
        return decision.record

    async def _perform(self, call: Call, spec: CallSpec, branch: Branch, fresh: Fresh) -> Settled:
        if spec.prepare and not self.is_dry:
            await spec.prepare()
        started = False

        def on_start() -> None:
            nonlocal started
            if self.halting.halt or self.held:
                raise Halted
            if not started:
                started = True
                counts = self.tally.replay
                counts.fresh_calls += 1
                if self.resumed and counts.diverged_at is None:
                    counts.diverged_at = Divergence(call.id, call.name, fresh.reason)
                self.recorder.journal(
                    CallStarted(time.time(), call.id, call.label, call.keys, spec.title, branch.phase)
                )

        try:
            return await self.performer.perform(OpenCall(call, spec, fresh is FAILED_BEFORE, on_start))
        except (asyncio.CancelledError, Halted):
            if started:
                self.recorder.journal(CallEnded(time.time(), call.id, call.label, call.keys, cause="cancelled"))
                if not self.halting.halt and self.performer.is_uncertain(call):
                    branch.blocked_by = call
            raise

    def _deliver(self, call: Call, record: Settled, branch: Branch, replayed: bool) -> Any:
        outcome = record.outcome
        usage = None if replayed else outcome.usage
        ended = (record.execution, outcome.cause, outcome.message, usage, outcome.model, replayed)
        self.recorder.journal(CallEnded(time.time(), call.id, call.label, call.keys, *ended))
        if outcome.cause == "cancelled" and self.halting.halt:
            raise Halted
        branch.fold(record.execution)
        charge_item(record)
        if call.causes:
            current_scope.get().basis.note(call, outcome)
        if outcome.cause:
            self._count_failure()
            if outcome.cause == "unconfirmed":
                branch.blocked_by = call
            raise CallFailed(call, outcome.cause, outcome.message)
        self.tally.done += 1
        if call.idempotent and not call.is_agent and outcome.value["exit_code"] != 0:
            branch.last_nonzero_exit = record.execution
        return outcome.value

    def _count_failure(self) -> None:
        self.tally.failed += 1
        most, run = self.brief.caps.max_failures, self.scope.run
        if run and most is not None and self.tally.failed >= most:
            self.halting.drain(caps.halt_at("max_failures", self.brief.caps, run.id))


def _not_started(what: str, blocked_by: Call) -> str:
    return f"{what} was not started, since {blocked_by.name}, which comes before it, is unconfirmed."
