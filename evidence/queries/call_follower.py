"""One call's transcript, as its workers write it."""

from collections.abc import Iterator

from evidence.executions import WorkerLogs
from evidence.journal import CallEnded, JournalRecord
from evidence.logs import Tail
from evidence.queries.transcripts import Step, step_of
from evidence.records import RequestHead
from evidence.run_folder import RunFolder


class CallFollower:
    def __init__(self, run: RunFolder, call: str) -> None:
        self.ended = False
        self._call = call
        self._journal = Tail(run.journal, JournalRecord)
        self._requests = Tail(run.requests, RequestHead)
        self._workers = WorkerLogs(run)
        self._executions: set[str] = set()

    def new_steps(self) -> Iterator[tuple[str, Step]]:
        """Each with its execution.

        The logs are read against the order that they are written in. So once `ended` is set, no step is still to
        come, and each step that is read has a request that is known.
        """
        for event in self._journal.read():
            self.ended = self.ended or (isinstance(event, CallEnded) and event.call == self._call)
        records = [(worker, record) for worker in self._workers.workers() for record in self._workers.read(worker)]
        self._executions.update(head.execution for head in self._requests.read() if head.call.id == self._call)
        for worker, record in records:
            if record.execution in self._executions:
                yield record.execution, step_of(worker, record)
