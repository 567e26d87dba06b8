"""Which recorded answers a resume may reuse. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from evidence.lineage import Past
from evidence.records import Abandoned, Blamed, Call, Drawn, Invalidated, Permit, Released, ReplayRecord, Settled
from orchestrator.engine.moves import Moves
from orchestrator.engine.recovery import FATAL_LOSSES


@dataclass(frozen=True, slots=True)
class Reuse:
    record: Settled
    kept: bool = False  # only because the user said --keep


@dataclass(frozen=True, slots=True)
class Fresh:
    reason: Literal[
        "no answer is recorded",
        "its request changed",
        "it failed before",
        "a different request has run in its place since",
        "what came before it changed",
        "its answer no longer fits its type",
        "a file that it delivered has gone",
        "its worktree was deleted",
        "--fresh",
    ]


@dataclass(frozen=True, slots=True)
class Hold:
    """A completed effect that would happen a second time."""

    reason: Literal[
        "what came before it changed",
        "it now belongs to another branch",
        "its answer no longer fits its type",
        "a file that it delivered has gone",
        "its worktree was deleted",
    ]
    note: Drawn | None = None  # for the resume that follows the stop


FAILED_BEFORE = Fresh("it failed before")
_NEW = Fresh("no answer is recorded")


def _harmless_executions(past: Past) -> set[str]:
    """Those known to have changed nothing, though they may have had a permit: a mistyped program, say."""
    harmless = {e.id for e in past.executions.values() if e.changed_nothing}
    for record in past.records:
        if isinstance(record, Settled):
            if record.call.causes and not record.outcome.effect and record.outcome.cause != "worker-lost":
                harmless.add(record.execution)
        elif isinstance(record, Abandoned) and not record.worker_lost:
            harmless.add(record.execution)
    return harmless


class Replay:
    """Knows the lineage as it stood when this run began. A run meets each call once, so it needs no more."""

    def __init__(
        self, past: Past, *, keep: Collection[str] = (), fresh: Sequence[Invalidated] = (), edition: str | None = None
    ) -> None:
        self._keep = keep
        self._fresh = fresh
        self._edition = edition  # as in Brief. Only after an edit can an effect have moved.
        self.moves = Moves(self._effects_of) if edition else None
        self._newest: dict[str, Settled] = {}  # by call id
        self._answer_at: dict[str, Settled] = {}  # by place
        self._unconfirmed_at: dict[str, Settled] = {}  # by place
        # By place and by point: the last call to have an effect there, and those that were recorded there after it.
        self._since_last_effect_at: dict[str, set[str]] = {}
        self._harmless = _harmless_executions(past)
        self._tried_as: dict[str, set[str]] = defaultdict(set)  # ids of calls that see the world, by request
        self._had_records = False
        self._unclosed = {execution.call.id for execution in past.executions.values()}  # a late outcome may yet come
        self._to_retry: set[str] = set()  # executions
        self.drawn: dict[str, Any] = {}
        self.losses: dict[str, list[str]] = {}  # executions whose worker was lost, by call id
        # Retrying a failure changes the history after it, which could move an unconfirmed call out of sight.
        retry_before = 0 if past.uncertain() else past.records_at_last_ending
        for index, record in enumerate(past.records):
            self.add(record, retry=index < retry_before)

    def add(self, record: ReplayRecord, *, retry: bool = False) -> None:
        match record:
            case Settled():
                self._add_settled(record, retry)
            case Permit(call=call):
                self._newest.pop(call.id, None)
                if record.execution not in self._harmless:
                    self._mark_effect(call)
            case Abandoned(call=call):
                if record.worker_lost:
                    self.losses.setdefault(call.id, []).append(record.execution)
            case Released(call=call):
                self._newest.pop(call.id, None)
                self._unconfirmed_at.pop(call.place, None)
            case Blamed() if retry:
                self._to_retry.add(record.execution)
            case Invalidated():
                for index in (self._newest, self._answer_at):
                    for name in [name for name, settled in index.items() if record.covers(settled.call)]:
                        del index[name]
            case Drawn():
                self.drawn[record.id] = record.value

    def _add_settled(self, record: Settled, retry: bool) -> None:
        call, cause = record.call, record.outcome.cause
        self._newest[call.id], self._had_records = record, True
        self.losses.pop(call.id, None)
        if cause == "worker-lost":
            self.losses[call.id] = [record.execution] * (FATAL_LOSSES - 1)
        if cause == "unconfirmed":
            self._unconfirmed_at[call.place] = record
            return
        self._unconfirmed_at.pop(call.place, None)
        if cause is None:
            self._answer_at[call.place] = record
        elif retry or cause == "cancelled" or record.origin == "adopted":
            self._to_retry.add(record.execution)
        if call.causes and not record.outcome.effect:
            for where in (call.place, call.causes.point):
                if where in self._since_last_effect_at:
                    self._since_last_effect_at[where].add(call.id)
        elif call.causes and record.origin == "kept":
            self._tried_as[call.causes.request] -= {
                other for other in self._tried_as[call.causes.request] if self._answers_as(other, record)
            }
            self._tried_as[call.causes.request].add(call.id)
            for where in (call.place, call.causes.point):  # nothing ran, so it displaces nothing
                self._since_last_effect_at.setdefault(where, set()).add(call.id)

    def _answers_as(self, call_id: str, record: Settled) -> bool:
        return call_id in self._newest and self._newest[call_id].execution == record.execution

    def _mark_effect(self, call: Call) -> None:
        assert call.causes
        for where in (call.place, call.causes.point):
            self._since_last_effect_at[where] = {call.id}
        self._tried_as[call.causes.request].add(call.id)

    def has_answer(self, call_id: str) -> bool:
        return call_id in self._newest and self._newest[call_id].outcome.cause is None

    def answers(self) -> list[Settled]:
        return [record for record in self._newest.values() if record.outcome.cause is None]

    def decide(self, call: Call) -> Reuse | Fresh | Hold:
        if not self._had_records:
            return self._unrecorded(call)
        if call.causes:
            return self._decide_by_causes(call)
        decision = self._decide_by_request(call)
        if call.id not in self._unclosed:  # no other call has this id or this place, so their records can go
            self._newest.pop(call.id, None)
            self._answer_at.pop(call.place, None)
        return decision

    def _decide_by_request(self, call: Call) -> Reuse | Fresh:
        record = self._newest.get(call.id)
        if record and record.execution not in self._to_retry:
            return Reuse(record)
        if call.label in self._keep and (earlier := self._answer_at.get(call.place)):
            return Reuse(earlier, kept=True)
        return FAILED_BEFORE if record else self._unrecorded(call)

    def _decide_by_causes(self, call: Call) -> Reuse | Fresh | Hold:
        assert call.causes
        if self.moves:
            self.moves.claim(call)
        record = self._newest.get(call.id)
        if record and record.outcome.cause == "unconfirmed":
            return Reuse(record)
        if unconfirmed := self._unconfirmed_at.get(call.place):
            return Reuse(unconfirmed)
        if record is None or (record.call.place == call.place and self._displaced(call, call.place)):
            return self._decide_other_request(call, reverted=record is not None)
        if record.execution in self._to_retry:
            return FAILED_BEFORE
        same_history = record.call.causes is not None and record.call.causes.history == call.causes.history
        if same_history and not self._displaced(call, call.causes.point):
            return Reuse(record)
        if record.outcome.cause is None and call.label in self._keep:
            return Reuse(record, kept=True)
        if record.outcome.effect and not call.idempotent:
            return Hold("what came before it changed")
        return Fresh("what came before it changed")

    def _decide_other_request(self, call: Call, *, reverted: bool) -> Reuse | Fresh | Hold:
        if moved := self._moved_effect(call):
            if call.label in self._keep:
                return Reuse(moved, kept=True)
            return Hold("it now belongs to another branch", Drawn(self._move_of(moved), True))
        standing = self._answer_at.get(call.place)
        if standing and self._move_of(standing) in self.drawn:
            standing = None  # it left with its branch, so this call is a new one and not an edit of it
        if call.label in self._keep and standing and not self._displaced(standing.call, call.place):
            return Reuse(standing, kept=True)
        return Fresh("a different request has run in its place since") if reverted else self._unrecorded(call)

    def _move_of(self, effect: Settled) -> str:
        return f"moved {effect.call.id} in {self._edition}"

    def _moved_effect(self, call: Call) -> Settled | None:
        assert call.causes
        if not self.moves or call.idempotent or call.causes.request not in self._tried_as:
            return None
        moved = None if any(f.covers(call) for f in self._fresh) else self.moves.find(call)
        if moved and call.label in self._keep:
            self.moves.claim(moved.call)
        return moved

    def _effects_of(self, request: str) -> list[Settled]:
        records = (self._newest.get(call_id) for call_id in self._tried_as[request])
        return [record for record in records if record and record.outcome.effect and not record.outcome.cause]

    def _displaced(self, call: Call, where: str) -> bool:
        return call.id not in self._since_last_effect_at.get(where, (call.id,))

    def _unrecorded(self, call: Call) -> Fresh:
        if self._fresh and any(invalidation.covers(call) for invalidation in self._fresh):
            return Fresh("--fresh")
        return Fresh("its request changed") if call.place in self._answer_at else _NEW
