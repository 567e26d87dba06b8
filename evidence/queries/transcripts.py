"""What an execution was asked, and each step that it took."""

import shlex
from collections.abc import Collection

from msgspec import Struct

from evidence.logs import read_log
from evidence.records import Asked, Entry, Finished, Inquiry, Request, Started, Trouble, Turn, WorkerRecord
from evidence.requests import RequestReader
from evidence.run_folder import RunFolder
from evidence.searching import records_with
from evidence.work import AgentWork, Work

_MOST_SEARCHED = 8  # each execution costs a pass over the log


class Step(Struct):
    role: str
    text: str


def describe_work(work: Work) -> str:
    return work.prompt if isinstance(work, AgentWork) else shlex.join(work.argv)


def find_requests(run: RunFolder, executions: Collection[str]) -> list[Request]:
    return list(RequestReader(run.requests).matching(lambda request: request.execution in executions))


def transcripts(run: RunFolder, executions: Collection[str]) -> dict[str, list[Step]]:
    found: dict[str, list[Step]] = {execution: [] for execution in executions}
    for path in run.worker_logs():
        searched = len(found) <= _MOST_SEARCHED
        for record in (
            records_with(path, WorkerRecord, "execution", found) if searched else read_log(path, WorkerRecord)
        ):
            if record.execution in found:
                found[record.execution].append(step_of(path.stem, record))
    return found


def step_of(worker: str, record: WorkerRecord) -> Step:
    match record:
        case Entry():
            return Step(record.role, record.text)
        case Started():
            return Step("worker", f"{worker} took it")
        case Asked(about=None):
            return Step("worker", "asked for a permit to make changes")
        case Asked(about=Turn(trouble=Trouble() as trouble)):
            return Step("error", f"{trouble.message} It waits to try again.")
        case Asked(about=Turn() as turn):
            return Step("worker", f"next request, after {turn.usage.tokens:,} tokens")
        case Asked(about=Inquiry()):
            return Step("worker", "asked the operator")
        case Asked():
            return Step("worker", "asked the run to check the answer")
        case Finished():
            return Step("worker", f"ended: {record.outcome.cause or 'completed'}")
    return Step("worker", f"{worker} didn't run it")
