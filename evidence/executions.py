"""What the logs say about executions that aren't closed yet."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from evidence.logs import Tail
from evidence.records import Call, CallOutcome, Finished, NotRun, Started, WorkerRecord
from evidence.run_folder import RunFolder


@dataclass(slots=True, eq=False)
class Execution:
    id: str
    call: Call
    run: RunFolder
    # Past "open", the orchestrator no longer waits for it, but a late outcome may still be of use.
    state: Literal["open", "abandoned", "unconfirmed", "released"] = "open"
    permit: str | None = None  # the worker that may make its effects
    starts: dict[str, int] = field(default_factory=dict)  # start marks not taken back, by worker
    outcome: CallOutcome | None = None

    def observe(self, worker: str, record: WorkerRecord) -> None:
        if isinstance(record, Started):
            self.starts[worker] = self.starts.get(worker, 0) + 1
        elif isinstance(record, Finished) and self.outcome is None and self.permit in (None, worker):
            self.outcome = record.outcome
        elif isinstance(record, Finished | NotRun):
            self.starts[worker] = self.starts.get(worker, 0) - 1

    @property
    def workers(self) -> list[str]:
        """Those that may be running it."""
        return [worker for worker, count in self.starts.items() if count > 0 and self.permit in (None, worker)]

    @property
    def changed_nothing(self) -> bool:
        """So far, as its worker reports it."""
        if self.outcome is not None:
            return not self.outcome.effect
        return self.permit is None or self.starts.get(self.permit) == 0

    @property
    def uncertain(self) -> bool:
        """It may have changed something, has not succeeded, and isn't safe to repeat."""
        if self.permit is None or self.call.idempotent:
            return False
        if self.outcome is not None:
            return self.outcome.cause is not None and self.outcome.effect and self.outcome.conversation is None
        return self.starts.get(self.permit) != 0


class WorkerLogs:
    """Follows the logs of one run's workers."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._tails: dict[str, Tail] = {}

    def read(self, worker: str) -> Iterator[WorkerRecord]:
        if worker not in self._tails:
            self._tails[worker] = Tail(self._run.workers / f"{worker}.ndjson", WorkerRecord)
        return self._tails[worker].read()

    def workers(self) -> list[str]:
        return [path.stem for path in self._run.worker_logs()]

    def follows(self, worker: str) -> bool:
        return worker in self._tails
