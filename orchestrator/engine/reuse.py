"""A recorded answer is reused only while it still fits its call, and the disk still backs it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evidence.records import Call, Settled
from evidence.work import AgentWork
from orchestrator.engine.replay import Fresh, Hold, Replay, Reuse
from orchestrator.engine.spec import CallSpec


def decide(replay: Replay, call: Call, spec: CallSpec, root: Path, keep: frozenset[str]) -> Reuse | Fresh | Hold:
    decision = replay.decide(call)
    if not isinstance(decision, Reuse) or decision.record.outcome.cause:
        return decision
    outcome = decision.record.outcome
    may_repeat = call.idempotent or not outcome.effect
    if (decision.kept or spec.check) and not _fits(outcome.value, spec):
        if decision.kept:
            return Fresh("its request changed")
        return (Fresh if may_repeat else Hold)("its answer no longer fits its type")
    if outcome.files and not _is_backed(outcome.files, spec.work.worktree, root):
        if call.label in keep:
            return Reuse(replace(decision.record, outcome=replace(outcome, files=None)), kept=True)
        return (Fresh if may_repeat else Hold)("a file that it delivered has gone")
    if spec.lost_runs and outcome.effect and not decision.kept and _predates_loss(decision.record, spec):
        if call.label in keep:
            return Reuse(decision.record, kept=True)
        # Its work may have been committed, so an agent isn't paid again unasked.
        return (Fresh if call.idempotent and not call.is_agent else Hold)("its worktree was deleted")
    return decision


def _predates_loss(record: Settled, spec: CallSpec) -> bool:
    return (record.kept_in or record.execution.rpartition(".")[0]) in spec.lost_runs


def _is_backed(files: dict[str, str], worktree: str | None, root: Path) -> bool:
    if worktree and not (root / worktree).is_dir():
        return True  # a dry run doesn't make a removed worktree again, and one is removed only if nothing is lost
    return are_there(root, files)


def are_there(root: Path, files: Iterable[str]) -> bool:
    return all((root / path).is_file() and (root / path).stat().st_size for path in files)


def _fits(value: Any, spec: CallSpec) -> bool:
    """Even with --keep, an answer must be of the kind that the call now asks for."""
    if spec.check:
        return spec.check(value) is None
    if isinstance(spec.work, AgentWork):
        return isinstance(value, str) and (not spec.work.choice or value in spec.work.choice)
    return isinstance(value, dict) and "exit_code" in value
