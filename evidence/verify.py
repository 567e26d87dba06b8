"""Checks a lineage's evidence, and accounts for every execution in it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evidence import artifacts
from evidence.documents import Predecessor
from evidence.errors import Damaged, Refused
from evidence.items import ItemRecord
from evidence.journal import CallEnded, JournalRecord
from evidence.lineage import Past, decisions, read_past
from evidence.logs import read_log
from evidence.outputs import check_result_copy
from evidence.project import Project
from evidence.records import (
    Abandoned,
    Asked,
    Finished,
    Order,
    Permit,
    ReplayRecord,
    Reply,
    RequestHead,
    Settled,
    WorkerRecord,
)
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
    accounts: Counter[str] = Counter()
    try:
        runs = run.lineage()
        for member in runs:
            problems += _unreadable(member)
        for child in run.children():
            problems += _unreadable(child)
        if not problems:
            problems += (problem for member in (*runs, *run.children()) for problem in _changed_outputs(member))
        if not problems:
            problems += _Audit(read_past(run), accounts).problems()
    except Damaged as damage:
        problems.append(damage.finding)
    return Verification(not problems, [member.id for member in runs], dict(accounts), problems)


def _unreadable(run: RunFolder) -> Iterator[str]:
    logs: list[tuple[Path, Any]] = [
        (run.journal, JournalRecord),
        (run.requests, StoredRequest),
        (run.replay, ReplayRecord),
        (run.orders, Order),
        *((path, ItemRecord) for path in run.runtime.glob(run.endings.name)),
        *((path, WorkerRecord) for path in run.worker_logs()),
        *((path, ReplayRecord) for path in run.reconciliations.glob("*.ndjson")),
    ]
    if run.launch.parent:  # a saved child's calls are in its parent's logs
        del logs[1:]
    checks: list[Callable[[], object]] = [lambda: run.check_log_lengths(run.result()), run.items]
    checks += [lambda path=path, shape=shape: sum(1 for _ in read_log(path, shape)) for path, shape in logs]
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


class _Audit:
    """Each file is whole. Do they agree?"""

    def __init__(self, past: Past, accounts: Counter[str]) -> None:
        self._past = past
        self._accounts = accounts
        self._requested: dict[str, str] = {}  # how each execution ended
        self._reported: set[tuple[str, bytes]] = set()

    def problems(self) -> Iterator[str]:
        runs = self._past.runs
        for run in runs:
            yield from self._read_workers(run)
        yield from (damage.finding for damage in lost_permits(self._past))
        # These bounds were taken before the workers' logs were read, so a run that is going on can't be ahead of them.
        for run, bound in zip(runs, self._past.bounds, strict=True):
            heads = read_log(run.requests, RequestHead, bound.requests_length)
            self._requested.update((head.execution, "open") for head in heads)
            yield from self._check_decisions(run, bound)
            yield from self._check_ending(run, bound)
        for execution in self._past.executions.values():
            if execution.outcome and not execution.uncertain and execution.state != "abandoned":
                self._requested[execution.id] = "finished, for a resume to adopt"
        self._accounts.update(self._requested.values())

    def _read_workers(self, run: RunFolder) -> Iterator[str]:
        taken: dict[str, tuple[Path, int]] = {}
        for path in run.worker_logs():
            for line, record in enumerate(read_log(path, WorkerRecord), 1):
                taken.setdefault(record.execution, (path, line))
                if isinstance(record, Finished):
                    self._reported.add((record.execution, _fingerprint(record.outcome.value)))
        for head in read_log(run.requests, RequestHead):
            taken.pop(head.execution, None)
        for execution, (path, line) in taken.items():
            yield f"{path}:{line}: {run.requests.name} has no request for execution {execution}"

    def _check_decisions(self, run: RunFolder, bound: Predecessor) -> Iterator[str]:
        for line, record in enumerate(decisions(run, bound), 1):
            execution = getattr(record, "execution", None)
            if execution is not None and execution not in self._requested:
                yield f"{run.replay}:{line}: execution {execution} was never requested"
            elif isinstance(record, Abandoned):
                self._requested[record.execution] = "abandoned"
            elif isinstance(record, Settled) and record.origin != "kept":
                outcome = record.outcome
                ending = "unconfirmed" if outcome.cause == "unconfirmed" else "failed" if outcome.cause else "answered"
                self._requested[record.execution] = "reconciled" if record.origin == "reconciled" else ending
                reported = (record.execution, _fingerprint(outcome.value)) in self._reported
                if not outcome.cause and record.origin != "reconciled" and not reported:
                    yield f"{run.replay}:{line}: no worker's log has this answer of execution {record.execution}"

    def _check_ending(self, run: RunFolder, bound: Predecessor) -> Iterator[str]:
        result = run.result()
        if result is None or not bound.ended:
            return
        ended = 0
        for line, event in enumerate(read_log(run.journal, JournalRecord), 1):
            if isinstance(event, CallEnded):
                ended += 1
                if event.execution and self._requested.get(event.execution, "open") == "open":
                    yield f"{run.journal}:{line}: {run.replay.name} has no outcome of execution {event.execution}"
        counted = result.replay.replayed_calls + result.replay.fresh_calls
        if result.status == "completed" and ended != counted:
            yield f"{run.journal}: it has {ended:,} ended calls, and {run.result_path.name} counts {counted:,}"


def _fingerprint(value: Any) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=12).digest()
