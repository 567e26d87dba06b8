"""A journal's totals, in one pass that keeps nothing for each call: a run may have millions."""

import heapq
from dataclasses import dataclass

from msgspec import Struct

from evidence.calls import CallRow, ended_row, unended_row
from evidence.documents import ReplayCounts
from evidence.journal import CallEnded, CallStarted, JournalRecord, Said
from evidence.logs import read_log
from evidence.records import Spend
from evidence.run_folder import RunFolder

_SLOWEST = 5


class FailureGroup(Struct):
    cause: str
    calls: int
    example: CallRow


@dataclass
class Summary:
    calls: dict[str, int]  # by status
    failures: list[FailureGroup]  # the commonest first
    slowest: list[CallRow]  # those still running too
    spend: Spend
    replay: ReplayCounts
    latest: dict[str, str]  # what was last said outside any branch, by its source


def summarize(run: RunFolder, *, live: bool) -> Summary:
    started: dict[str, CallStarted] = {}
    failures: dict[str, FailureGroup] = {}
    slowest: list[tuple[float, int, CallRow]] = []  # a heap
    latest: dict[str, str] = {}
    spend = Spend()
    ended = replayed = 0
    for event in read_log(run.journal, JournalRecord):
        if type(event) is CallStarted:
            started[event.call] = event
        elif type(event) is CallEnded:
            start = started.pop(event.call, None)
            ended += 1
            replayed += event.replayed
            spend.add(event.usage)
            if event.cause:
                if event.cause not in failures:
                    failures[event.cause] = FailureGroup(event.cause, 0, ended_row(start, event))
                failures[event.cause].calls += 1
            if start and (len(slowest) < _SLOWEST or event.at - start.at > slowest[0][0]):
                keep = heapq.heappush if len(slowest) < _SLOWEST else heapq.heapreplace
                keep(slowest, (event.at - start.at, ended, ended_row(start, event)))
        elif isinstance(event, Said) and not event.keys:
            latest[event.source] = event.text
    failed = sum(group.calls for group in failures.values())
    running = [unended_row(start, live=True) for start in started.values()] if live else []
    calls = {"completed": ended - failed, "failed": failed, "running": len(running)}
    return Summary(
        calls={**calls, "interrupted": len(started) - len(running)},
        failures=sorted(failures.values(), key=lambda group: -group.calls),
        slowest=heapq.nlargest(_SLOWEST, [row for _, _, row in slowest] + running, key=lambda row: row.seconds or 0.0),
        spend=spend,
        replay=ReplayCounts(replayed, ended - replayed + len(started)),
        latest=latest,
    )
