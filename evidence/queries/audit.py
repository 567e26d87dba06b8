"""Whether a lineage's logs agree with each other. It reads each once, and keeps one number for an execution."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from evidence.documents import Predecessor
from evidence.journal import CallEnded, JournalRecord
from evidence.lineage import bounds_of, reconciliations
from evidence.logs import Tail
from evidence.records import Abandoned, Finished, ReplayRecord, Settled, WorkerRecord
from evidence.requests import StoredRequest
from evidence.run_folder import RunFolder

_ACCOUNTS = ("open", "answered", "failed", "abandoned", "unconfirmed", "reconciled", "finished, for a resume to adopt")
_OPEN = 0
_BASE = 8  # an execution's number is its account's place above, plus this many times its answer's fingerprint


class Audit:
    def __init__(self) -> None:
        self.logs: dict[Path, Tail] = {}  # as far as each was read
        self._executions: dict[str, int] = {}
        self._further_answers: set[tuple[str, int]] = set()  # of executions that were reported more than once

    def accounts(self) -> dict[str, int]:
        """Executions, by how each ended."""
        counts = Counter(number % _BASE for number in self._executions.values())
        return {_ACCOUNTS[account]: count for account, count in counts.items()}

    def account(self, execution: str, ending: str) -> None:
        self._executions[execution] = self._executions.get(execution, 0) // _BASE * _BASE + _ACCOUNTS.index(ending)

    def problems(self, runs: list[RunFolder]) -> Iterator[str]:
        # The bounds are taken before the workers' logs are read, so a run that is going on can't be ahead of them.
        bounds = bounds_of(runs)
        for run, bound in zip(runs, bounds, strict=True):
            for request in self._read(run.requests, StoredRequest, bound.requests_length):
                self._executions[request.execution] = _OPEN
            yield from self._check_workers(run)
            yield from self._check_decisions(run, bound)
            yield from self._check_ending(run, bound)

    def _read(self, path: Path, shape: Any, length: int | None = None) -> Iterator[Any]:
        return self.logs.setdefault(path, Tail(path, shape)).read(length)

    def _check_workers(self, run: RunFolder) -> Iterator[str]:
        executions = self._executions
        strays: dict[str, str] = {}
        for path in run.worker_logs():
            for line, record in enumerate(self._read(path, WorkerRecord), 1):
                if (number := executions.get(record.execution)) is None:
                    strays.setdefault(record.execution, f"{path}:{line}")
                elif type(record) is Finished and number < _BASE:
                    executions[record.execution] += _BASE * _fingerprint(record.outcome.value)
                elif type(record) is Finished:
                    self._further_answers.add((record.execution, _fingerprint(record.outcome.value)))
        for late in self._read(run.requests, StoredRequest):
            strays.pop(late.execution, None)
        for execution, place in strays.items():
            yield f"{place}: {run.requests.name} has no request for execution {execution}"

    def _check_decisions(self, run: RunFolder, bound: Predecessor) -> Iterator[str]:
        decisions = chain(self._read(run.replay, ReplayRecord, bound.replay_length), reconciliations(run))
        for line, record in enumerate(decisions, 1):
            execution = getattr(record, "execution", None)
            if execution is not None and execution not in self._executions:
                yield f"{run.replay}:{line}: execution {execution} was never requested"
            elif type(record) is Abandoned:
                self.account(record.execution, "abandoned")
            elif type(record) is Settled and record.origin != "kept":
                cause = record.outcome.cause
                ending = "unconfirmed" if cause == "unconfirmed" else "failed" if cause else "answered"
                self.account(record.execution, "reconciled" if record.origin == "reconciled" else ending)
                if not cause and record.origin != "reconciled" and not self._was_reported(record):
                    yield f"{run.replay}:{line}: no worker's log has this answer of execution {record.execution}"

    def _was_reported(self, settled: Settled) -> bool:
        answer, execution = _fingerprint(settled.outcome.value), settled.execution
        return self._executions[execution] // _BASE == answer or (execution, answer) in self._further_answers

    def _check_ending(self, run: RunFolder, bound: Predecessor) -> Iterator[str]:
        result = run.ending()
        if result is None or not bound.ended:
            return
        ended = 0
        for line, event in enumerate(self._read(run.journal, JournalRecord), 1):
            if type(event) is CallEnded:
                ended += 1
                if event.execution and self._executions.get(event.execution, _OPEN) % _BASE == _OPEN:
                    yield f"{run.journal}:{line}: {run.replay.name} has no outcome of execution {event.execution}"
        counted = result.replay.replayed_calls + result.replay.fresh_calls
        if result.status == "completed" and ended != counted:
            yield f"{run.journal}: it has {ended:,} ended calls, and {run.result_path.name} counts {counted:,}"


def _fingerprint(value: Any) -> int:
    """Never 0, and small enough that Python stores it in 32 bytes."""
    return 1 + hash(msgspec.json.encode(value)) % 2**56
