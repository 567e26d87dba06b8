"""A journal's totals, in one pass that keeps nothing for each call: a run may have millions."""

import heapq
from copy import copy
from dataclasses import dataclass

from msgspec import Struct

from evidence.documents import ReplayCounts
from evidence.journal import CallEnded, CallStarted, JournalRecord, Said
from evidence.logs import read_log
from evidence.queries.calls import CallRow, ended_row, unended_row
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


class Summarizer:
    """Takes a journal's events in order, and may be asked at any point."""

    def __init__(self) -> None:
        self.started: dict[str, CallStarted] = {}  # and not ended
        self._failures: dict[str, FailureGroup] = {}
        self._slowest: list[tuple[float, int, CallRow]] = []  # a heap
        self._latest: dict[str, str] = {}
        self._spend = Spend()
        self._ended = self._replayed = 0

    def add(self, event: JournalRecord) -> None:
        if type(event) is CallStarted:
            self.started[event.call] = event
        elif type(event) is CallEnded:
            self._end(self.started.pop(event.call, None), event)
        elif isinstance(event, Said) and not event.keys:
            self._latest[event.source] = event.text

    def _end(self, start: CallStarted | None, end: CallEnded) -> None:
        failures, slowest = self._failures, self._slowest
        self._ended += 1
        self._replayed += end.replayed
        self._spend.add(end.usage)
        if end.cause:
            if end.cause not in failures:
                failures[end.cause] = FailureGroup(end.cause, 0, ended_row(start, end))
            failures[end.cause].calls += 1
        if start and (len(slowest) < _SLOWEST or end.at - start.at > slowest[0][0]):
            keep = heapq.heappush if len(slowest) < _SLOWEST else heapq.heapreplace
            keep(slowest, (end.at - start.at, self._ended, ended_row(start, end)))

    def summary(self, *, live: bool) -> Summary:
        failed = sum(group.calls for group in self._failures.values())
        running = [unended_row(start, live=True) for start in self.started.values()] if live else []
        calls = {"completed": self._ended - failed, "failed": failed, "running": len(running)}
        timed = [row for _, _, row in self._slowest] + running
        return Summary(
            calls={**calls, "interrupted": len(self.started) - len(running)},
            failures=sorted(map(copy, self._failures.values()), key=lambda group: -group.calls),
            slowest=heapq.nlargest(_SLOWEST, timed, key=lambda row: row.seconds or 0.0),
            spend=copy(self._spend),
            replay=ReplayCounts(self._replayed, self._ended - self._replayed + len(self.started)),
            latest=dict(self._latest),
        )


def summarize(run: RunFolder, *, live: bool) -> Summary:
    summarizer = Summarizer()
    for event in read_log(run.journal, JournalRecord):
        summarizer.add(event)
    return summarizer.summary(live=live)
