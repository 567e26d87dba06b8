"""Everything that a lineage has recorded, read in order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from evidence.documents import Predecessor
from evidence.executions import Execution, WorkerLogs
from evidence.files import exists_now, write_whole
from evidence.logs import read_log, seal
from evidence.records import Abandoned, Permit, Released, ReplayRecord, RequestHead, Settled, Surplus
from evidence.run_folder import RunFolder


@dataclass
class Past:
    runs: list[RunFolder] = field(default_factory=list)
    bounds: list[Predecessor] = field(default_factory=list)  # how much of each run counts
    records: list[ReplayRecord] = field(default_factory=list)
    records_at_last_ending: int = 0
    executions: dict[str, Execution] = field(default_factory=dict)  # those not closed
    worker_logs: dict[str, WorkerLogs] = field(default_factory=dict)  # by run id, for runs that have such

    def uncertain(self) -> list[Execution]:
        """Effects that are unconfirmed, or will be unless their worker reports."""
        return [e for e in self.executions.values() if e.state in ("open", "unconfirmed") and e.uncertain]


def bounds_of(runs: list[RunFolder]) -> list[Predecessor]:
    recorded = {before.run_id: before for run in runs if (before := run.launch.predecessor)}
    return [recorded.get(run.id) or _measure(run) for run in runs]


def _measure(run: RunFolder) -> Predecessor:
    # A run that waits for its operator has not ended: what follows it replays the failures that its workflow saw.
    ended = (result := run.ending()) is not None and result.status != "awaiting_operator"
    # Requests are measured last, so that every decision that counts has its request.
    replay, requests = (path.stat().st_size if exists_now(path) else 0 for path in (run.replay, run.requests))
    return Predecessor(run.id, requests, replay, ended)


def decisions(run: RunFolder, bound: Predecessor) -> Iterator[ReplayRecord]:
    yield from read_log(run.replay, ReplayRecord, bound.replay_length)
    yield from reconciliations(run)


def reconciliations(run: RunFolder) -> Iterator[ReplayRecord]:
    for path in run.reconciliation_logs():
        yield from read_log(path, ReplayRecord)


def record_reconciliation(run: RunFolder, generation: int, records: list[ReplayRecord]) -> None:
    """In a file of its own, since the run's logs have one writer."""
    data = bytearray()
    for record in records:
        data += seal(record, len(data))
    write_whole(run.reconciliations / f"{generation:08}.ndjson", bytes(data), exclusive=True)


def read_past(run: RunFolder, *, with_records: bool = True) -> Past:
    """Without the records, it holds only the executions that are open, however long the lineage is."""
    runs = run.lineage()
    past = Past(runs, bounds_of(runs))
    released: dict[str, str] = {}
    shared: dict[Any, Any] = {}
    for member, bound in zip(runs, past.bounds, strict=True):
        heads = read_log(member.requests, RequestHead, bound.requests_length)
        for record in decisions(member, bound):
            if with_records:
                past.records.append(_sharing(record, shared))
            if _is_about_a_try(record) and record.execution not in past.executions:
                _open_until(record.execution, heads, member, past.executions)
            _apply(record, member, past.executions, released)
        _open_until(None, heads, member, past.executions)
        if bound.ended:
            past.records_at_last_ending = len(past.records)
    for member in {execution.run.id: execution.run for execution in past.executions.values()}.values():
        logs = past.worker_logs[member.id] = WorkerLogs(member)
        for worker in logs.workers():
            for entry in logs.read(worker):
                if execution := past.executions.get(entry.execution):
                    execution.observe(worker, entry)
    return past


def _sharing(record: ReplayRecord, shared: dict[Any, Any]) -> ReplayRecord:
    """Most calls of a run have the same label and model, which are a quarter of a record in memory."""
    if type(record) is Settled:
        names = record.call.label, record.call.model, record.outcome.model
        record.call.label, record.call.model, record.outcome.model = shared.setdefault(names, names)
    return record


def _is_about_a_try(record: ReplayRecord) -> TypeGuard[Settled | Surplus | Permit | Abandoned | Released]:
    return (
        record.origin != "kept" if type(record) is Settled else type(record) in (Surplus, Permit, Abandoned, Released)
    )


def _open_until(
    wanted: str | None, heads: Iterator[RequestHead], run: RunFolder, executions: dict[str, Execution]
) -> None:
    """Requests are read in step with the decisions, so that they are never all open at once."""
    for head in heads:
        executions[head.execution] = Execution(head.execution, head.call, run)
        if head.execution == wanted:
            return


def _apply(record: ReplayRecord, run: RunFolder, executions: dict[str, Execution], released: dict[str, str]) -> None:
    match record:
        case Settled() if record.outcome.cause != "unconfirmed":
            executions.pop(record.execution, None)
        case Surplus():
            executions.pop(record.execution, None)
        case Permit():
            # Once the retry has begun, the first try's late outcome no longer describes the world.
            executions.pop(released.pop(record.call.place, ""), None)
            execution = executions.setdefault(record.execution, Execution(record.execution, record.call, run))
            execution.permit = record.worker
        case Abandoned(worker_lost=False):
            executions.pop(record.execution, None)
        case Settled() | Abandoned() | Released() if record.execution in executions:
            execution = executions[record.execution]
            if isinstance(record, Released):
                execution.state, released[record.call.place] = "released", record.execution
            else:
                execution.state = "unconfirmed" if isinstance(record, Settled) else "abandoned"
