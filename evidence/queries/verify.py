"""Checks a lineage's evidence, and accounts for every execution in it."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence import artifacts
from evidence.errors import Damaged, Refused
from evidence.items import ItemRecord
from evidence.journal import JournalRecord
from evidence.lineage import Past, read_past
from evidence.logs import Tail, read_log
from evidence.outputs import check_result_copy
from evidence.project import Project
from evidence.queries.audit import Audit
from evidence.records import Asked, Order, Permit, ReplayRecord, Reply, WorkerRecord
from evidence.requests import StoredRequest
from evidence.run_folder import RunFolder


class Verification(Struct):
    ok: bool
    runs: list[str]
    executions: dict[str, int]  # by how each ended
    problems: list[str]


def verify(run: RunFolder) -> Verification:
    problems: list[str] = []
    runs: list[RunFolder] = []
    audit = Audit()
    try:
        runs = run.lineage()
        members = [*runs, *run.children()]
        try:
            disagreements = list(_disagreements(audit, runs))
        except Damaged as damage:  # the audit stops at the first, so look for more
            disagreements, audit = [damage.finding], Audit()
        problems += (problem for member in members for problem in _unreadable(member, audit.logs))
        accounts, audit = audit.accounts(), Audit()  # it may be large, and so may the results
        problems = problems or [problem for member in members for problem in _changed_outputs(member)]
        if not problems:
            return Verification(not disagreements, [member.id for member in runs], accounts, disagreements)
    except Damaged as damage:
        problems.append(damage.finding)
    return Verification(False, [member.id for member in runs], {}, problems)


def _disagreements(audit: Audit, runs: list[RunFolder]) -> Iterator[str]:
    yield from audit.problems(runs)
    if not audit.accounts().keys().isdisjoint(("open", "abandoned", "unconfirmed")):
        past = read_past(runs[0], with_records=False)
        yield from (damage.finding for damage in lost_permits(past))
        for execution in past.executions.values():
            if execution.outcome and not execution.uncertain and execution.state != "abandoned":
                audit.account(execution.id, "finished, for a resume to adopt")


def _unreadable(run: RunFolder, begun: dict[Path, Tail]) -> Iterator[str]:
    """What the audit has `begun` is read on from where it stopped."""
    logs: list[tuple[Path, Any]] = [
        (run.journal, JournalRecord),
        (run.requests, StoredRequest),
        (run.replay, ReplayRecord),
        (run.orders, Order),
        *((path, ItemRecord) for path in run.runtime.glob(run.endings.name)),
        *((path, WorkerRecord) for path in run.worker_logs()),
        *((path, ReplayRecord) for path in run.reconciliation_logs()),
    ]
    if run.launch.parent:  # a saved child's calls are in its parent's logs
        del logs[1:]
    checks: list[Callable[[], object]] = [lambda: run.check_log_lengths(run.ending()), run.items_json]
    checks += [partial(deque, (begun.get(path) or Tail(path, shape)).read(), 0) for path, shape in logs]
    for check in checks:
        try:
            check()
        except Damaged as damage:
            yield damage.finding
    for name, expected in run.launch.sources.items():
        path = run.runtime / "source" / name
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != expected:
            yield f"{path}: it is missing, or is not the source that ran"


def _changed_outputs(run: RunFolder) -> Iterator[str]:
    if result := run.result():
        project = Project(run.first.path.parents[2])
        checks: list[Callable[[], object]] = [
            partial(artifacts.read, project, artifact, run) for artifact in result.artifacts
        ]
        checks.append(partial(check_result_copy, run, result))
        for check in checks:
            try:
                check()
            except Refused as refusal:
                yield str(refusal)


def lost_permits(past: Past) -> Iterator[Damaged]:
    """A log that lost whole lines at its end looks sound. Without its permit, an effect would be sent again."""
    unpermitted = [e for e in past.executions.values() if e.call.causes and e.starts and not (e.permit or e.outcome)]
    for run in {execution.run.id: execution.run for execution in unpermitted}.values():
        suspects = {execution.id for execution in unpermitted}
        asks = {
            (path.stem, record.ask): record.execution
            for path in run.worker_logs()
            for record in read_log(path, WorkerRecord)
            if isinstance(record, Asked) and record.execution in suspects and record.about is None
        }
        granted = {
            asks[order.worker, order.ask]: line
            for line, order in enumerate(read_log(run.orders, Order), 1)
            if isinstance(order, Reply) and order.granted and (order.worker, order.ask) in asks
        }
        # Read last, since a run that is going on records a permit before it grants it.
        for record in read_log(run.replay, ReplayRecord) if granted else ():
            if isinstance(record, Permit):
                granted.pop(record.execution, None)
        for execution, line in granted.items():
            problem = f"it has lost the permit of execution {execution}, which is granted at {run.orders}:{line}"
            yield Damaged(run.replay, problem)
