"""Totals over all of a project's runs, for monitoring. They only grow, even when runs are deleted."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from evidence.errors import Refused
from evidence.executions import WorkerLogs
from evidence.journal import CallEnded, CallStarted, JournalRecord
from evidence.logs import Tail
from evidence.project import Project
from evidence.pulse import seems_alive
from evidence.queries.project_index import RunState
from evidence.records import Asked, Finished, NotRun, Spend, Started, Turn
from evidence.run_folder import RunFolder

LATENCY_BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0)
MOST_MODELS = 20
NO_MODEL, OTHER_MODEL = "none", "other"


@dataclass
class ModelTotals:
    spend: Spend = field(default_factory=Spend)
    seconds: float = 0.0
    latencies: Counter[int] = field(default_factory=Counter)  # calls, by their place among LATENCY_BOUNDS


@dataclass
class Load:
    """Of the running runs' calls."""

    queued: int = 0  # sent, and not taken by a worker that lives
    executing: int = 0


class _Reader:
    def __init__(self, run: RunFolder) -> None:
        self.journal = Tail(run.journal, JournalRecord)
        self.workers = WorkerLogs(run)
        self.open_calls: dict[str, float] = {}
        self.taken: Counter[str] = Counter()  # executions, by worker


class Traffic:
    def __init__(self, project: Project) -> None:
        self.outcomes: Counter[str] = Counter(completed=0, failed=0, reused=0)
        self.causes: Counter[str] = Counter()
        self.troubles: Counter[str] = Counter()  # providers' errors that may pass, by kind
        self.models: defaultdict[str, ModelTotals] = defaultdict(ModelTotals)
        self.load = Load()
        self.damaged: set[str] = set()
        self._project = project
        self._readers: dict[str, _Reader | None] = {}  # None once a run is read to its end

    def catch_up(self, run_states: list[RunState]) -> None:
        self.load = Load()
        self.damaged &= {run_state.run.id for run_state in run_states}
        for run_state in run_states:
            run = run_state.run
            if run.id not in self._readers:
                self._readers[run.id] = _Reader(run)
            if reader := self._readers[run.id]:
                try:
                    self._read(reader)
                except Refused:
                    self.damaged.add(run.id)
                    continue
                self.damaged.discard(run.id)
                if run_state.live:
                    self._add_load(reader)
                elif run_state.result:
                    self._readers[run.id] = None

    def _read(self, reader: _Reader) -> None:
        for event in reader.journal.read():
            if type(event) is CallStarted:
                reader.open_calls[event.call] = event.at
            elif type(event) is CallEnded:
                self._count(event, reader.open_calls.pop(event.call, None))
        for worker in reader.workers.workers():
            for record in reader.workers.read(worker):
                if type(record) is Started:
                    reader.taken[worker] += 1
                elif type(record) is NotRun:
                    reader.taken[worker] -= 1
                elif type(record) is Finished:
                    reader.taken[worker] -= 1
                    # Not from the journal, which lacks what was answered while its run had no orchestrator.
                    self._totals_of(record.outcome.model).spend.add(record.outcome.usage)
                elif type(record) is Asked and isinstance(record.about, Turn) and record.about.trouble:
                    self.troubles[record.about.trouble.kind] += 1

    def _count(self, end: CallEnded, started_at: float | None) -> None:
        self.outcomes["reused" if end.replayed else "failed" if end.cause else "completed"] += 1
        if end.replayed:
            return
        if end.cause:
            self.causes[end.cause] += 1
        if started_at is not None:
            totals, seconds = self._totals_of(end.model), max(end.at - started_at, 0.0)
            totals.seconds += seconds
            totals.latencies[bisect_left(LATENCY_BOUNDS, seconds)] += 1

    def _totals_of(self, model: str | None) -> ModelTotals:
        name = model or NO_MODEL
        return self.models[name if name in self.models or len(self.models) < MOST_MODELS else OTHER_MODEL]

    def _add_load(self, reader: _Reader) -> None:
        beat = self._project.worker_heartbeat
        executing = sum(count for worker, count in reader.taken.items() if count > 0 and seems_alive(beat(worker)))
        self.load.executing += executing
        self.load.queued += max(len(reader.open_calls) - executing, 0)
