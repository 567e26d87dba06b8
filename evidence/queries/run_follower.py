"""How a run is going, kept current by reading only what its logs have gained. It keeps nothing for each call."""

import threading
import time
from collections import deque

from msgspec import Struct

from evidence.items import ItemRecord, ItemsEntered
from evidence.journal import CallEnded, CallStarted, GroupEnded, GroupStarted, JournalRecord, RunStarted, Said
from evidence.logs import Tail
from evidence.queries.activity import Activity, Timeline
from evidence.queries.breakdown import Breakdown, GroupRow, LabelRow
from evidence.queries.summary import Summarizer, Summary
from evidence.run_folder import RunFolder

_MESSAGES_KEPT = 200


class Progress(Struct):
    """Of the items that groups have taken, or else of the outermost group's branches."""

    done: int
    failed: int
    total: int
    of_items: bool  # else `done` is an estimate: a branch between two calls looks finished
    seconds_left: float | None = None


class Course(Struct):
    summary: Summary
    progress: Progress | None
    rate: float
    labels: list[LabelRow]
    groups: list[GroupRow]
    timeline: Timeline
    messages: list[Said | RunStarted]  # the latest, oldest first
    earlier_messages: int
    last_event_at: float


class RunFollower:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._journal = Tail(run.journal, JournalRecord)
        self._endings = Tail(run.endings, ItemRecord)
        self._summarizer = Summarizer()
        self._breakdown = Breakdown()
        self._activity = Activity(run.launch.started_at)
        self._items = Progress(0, 0, 0, True)
        self._messages: deque[Said | RunStarted] = deque(maxlen=_MESSAGES_KEPT)
        self._said = 0
        self._last_event_at = run.launch.started_at

    def course(self, *, live: bool) -> Course:
        with self._lock:
            for event in self._journal.read():
                self._add(event)
            for record in self._endings.read() if self._run.endings.exists() else ():
                self._count_items(record)
            until = max(time.time() if live else 0.0, self._last_event_at)
            rate = self._activity.rate(until) if live else 0.0
            return Course(
                self._summarizer.summary(live=live),
                self._progress(rate, live=live),
                rate,
                self._breakdown.labels(),
                self._breakdown.groups(),
                self._activity.timeline(until),
                list(self._messages),
                self._said - len(self._messages),
                self._last_event_at,
            )

    def _add(self, event: JournalRecord) -> None:
        self._last_event_at = event.at
        if type(event) is CallStarted:
            self._breakdown.call_started(event)
            self._activity.began(event.at)
        elif type(event) is CallEnded:
            start = self._summarizer.started.get(event.call)
            self._breakdown.call_ended(start, event)
            self._activity.ended(event.at, failed=bool(event.cause)) if start else self._activity.reused(event.at)
        elif type(event) is GroupStarted:
            self._breakdown.group_started(event)
        elif type(event) is GroupEnded:
            self._breakdown.group_ended(event)
        elif isinstance(event, Said | RunStarted):
            if isinstance(event, Said) and event.source == "phase":
                self._breakdown.phase_named(event)
            self._messages.append(event)
            self._said += 1
        self._summarizer.add(event)

    def _count_items(self, record: ItemRecord) -> None:
        if isinstance(record, ItemsEntered):
            if self._items.done >= self._items.total:  # a later group takes them anew
                self._items = Progress(0, 0, 0, True)
            self._items.total += len(record.items)
        elif record.status != "unfinished":
            self._items.done += 1
            self._items.failed += record.status == "failed"

    def _progress(self, rate: float, *, live: bool) -> Progress | None:
        items, group = self._items, self._breakdown.outermost
        if items.done < items.total or (items.total and not (live and group and group.branches != items.total)):
            progress = Progress(items.done, items.failed, items.total, True)
        elif group and group.branches:
            progress = Progress(group.quiet, 0, group.branches, False)
        else:
            return None
        if group and rate and 0 < progress.done < progress.total:
            progress.seconds_left = group.ended_calls * (progress.total / progress.done - 1) / rate
        return progress
