"""The queries behind the page, on journals that are written here."""

import shutil
import time
from contextlib import closing

import pytest

from evidence import searching
from evidence.journal import CallEnded, CallStarted, GroupEnded, GroupStarted, Said
from evidence.logs import LogWriter
from evidence.project import Project
from evidence.queries import calls
from evidence.queries.activity import Activity
from evidence.queries.call_index import CallIndex, CallQuery
from evidence.queries.project_index import ProjectIndex
from evidence.queries.run_follower import RunFollower
from evidence.queries.traffic import MOST_MODELS, Traffic
from evidence.records import Entry, Usage, WorkerRecord
from evidence.searching import records_with
from orchestrator.web.metrics import Metrics
from tests.web.test_server import STORED


class Journal:
    """Of a stored run, emptied."""

    def __init__(self, root):
        shutil.copytree(STORED / "interrupted", root, dirs_exist_ok=True)
        self.project = Project(root)
        [self.run] = self.project.runs()
        self.start = self.run.launch.started_at
        self.run.journal.write_bytes(b"")
        self.log = LogWriter(self.run.journal)

    def write(self, *events):
        for event in events:
            self.log.append(event)
        self.log.flush(sync=False)

    def call(self, label, keys, began, ended=None, **ending):
        name = f"{label}{keys}"
        self.write(CallStarted(self.start + began, name, label, keys))
        if ended is not None:
            self.write(CallEnded(self.start + ended, name, label, keys, **ending))


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path)
    with closing(journal.log):
        yield journal


def test_time_left_comes_from_fresh_calls_and_nested_groups_share_a_row(journal, monkeypatch):
    start = journal.start
    journal.write(Said(start, "phase", "review"), GroupStarted(start, "files", 100))
    for number in range(40):
        journal.write(*(CallEnded(start, f"{number}{side}", side, (str(number), side), replayed=True) for side in "ab"))
    for number in range(40, 50):
        keys = (str(number),)
        journal.write(GroupStarted(start, "panel", 2, keys))
        for side in "ab":
            journal.call(side, (*keys, side), 0, 10)
        journal.write(GroupEnded(start + 10, "panel", 2, 0, keys))
    journal.call("a", ("50", "a"), 10)
    monkeypatch.setattr(time, "time", lambda: start + 10)
    course = RunFollower(journal.run).course(live=True)
    assert (course.progress.done, course.progress.total, course.progress.of_items) == (50, 100, False)
    assert (course.rate, course.progress.seconds_left) == (2, 50)
    files, panel = course.groups
    assert (files.phase, files.quiet, files.calls.reused, files.calls.open) == ("review", 50, 80, 1)
    assert (panel.depth, panel.groups, panel.completed, panel.quiet) == (1, 10, 20, 0)


def test_calls_that_take_minutes_still_give_a_rate():
    activity = Activity(0)
    for minute in range(0, 300, 5):
        activity.began(60 * minute)
        activity.ended(60 * (minute + 5), failed=False)
    assert activity.rate(60 * 304) == pytest.approx(1 / 300, rel=0.05)


def test_what_is_kept_stays_small_and_adds_up_however_many_names_and_hours(journal):
    follower, traffic, index = RunFollower(journal.run), Traffic(journal.project), ProjectIndex(journal.project)
    for number in range(1000):
        cause = "timeout" if number % 10 == 0 else None
        journal.call(f"label-{number}", (), 60 * number, 60 * number + 30, cause=cause, model=f"model-{number}")
        if number % 300 == 0:
            follower.course(live=False)
            traffic.catch_up(index.run_states()[0])
    course = follower.course(live=False)
    spans = course.timeline.spans
    assert len(spans) <= 120
    assert (sum(span.completed for span in spans), sum(span.failed for span in spans)) == (900, 100)
    assert {span.in_flight for span in spans} == {1}
    assert (len(course.labels), sum(row.calls.ended for row in course.labels)) == (61, 1000)
    traffic.catch_up(index.run_states()[0])
    assert (len(traffic.models), traffic.outcomes["failed"]) == (MOST_MODELS + 1, 100)
    assert sum(totals.seconds for totals in traffic.models.values()) == pytest.approx(30_000)


def test_counters_go_on_from_where_they_were_when_runs_are_deleted_before_a_restart(journal):
    def completed(metrics):
        samples = (sample for family in metrics.collect() for sample in family.samples)
        return next(sample.value for sample in samples if sample.labels == {"outcome": "completed"})

    for number in range(3):
        journal.call("work", (str(number),), 0, 1)
    assert completed(Metrics(ProjectIndex(journal.project))) == 3
    aside = journal.run.path.rename(journal.project.root / "aside")
    restarted = Metrics(ProjectIndex(journal.project))
    assert completed(restarted) == 3
    aside.rename(journal.run.path)
    assert completed(restarted) == 6


def test_calls_are_paged_and_no_line_is_read_twice(journal):
    index = CallIndex(journal.run)
    for number in range(120):
        journal.call("work", (str(number),), number, 2 * number, usage=Usage(1, 1, 1 + number % 70))

    def keys(**query):
        return [int(row.keys[0]) for row in index.page(CallQuery(**query), live=False).rows]

    assert keys(page=99) == list(range(19, -1, -1))
    assert (keys(order="slowest")[0], keys(order="costliest")[0]) == (119, 69)
    assert keys(order="oldest", since=journal.start + 7.5, until=journal.start + 8.5) == [4, 5, 6, 7, 8]
    with journal.run.journal.open("r+b") as log:
        log.write(b"spoilt")
    journal.call("work", ("120",), 500)
    assert keys(status="interrupted") == [120]


def test_calls_are_listed_as_they_began_however_late_they_end(journal, monkeypatch):
    monkeypatch.setattr(calls, "_MOST_HELD_BACK", 3)
    for number in range(20):
        journal.call("work", (str(number),), number, None if number in (0, 2, 9, 18) else number)
    journal.write(*(CallEnded(journal.start + 30, f"work('{n}',)", "work", (str(n),)) for n in (9, 18, 0)))
    rows = list(calls.list_calls(journal.run, live=False))
    assert [row.keys for row in rows] == [(str(number),) for number in range(20)]
    assert [row.keys for row in rows if row.status != "completed"] == [("2",)]


def test_a_search_finds_whole_lines_within_its_bound_and_not_their_mention_in_text(tmp_path, monkeypatch):
    monkeypatch.setattr(searching, "_BLOCK_BYTES", 100)
    path = tmp_path / "worker.ndjson"
    with closing(LogWriter(path)) as log:
        entries = [Entry("r.1", 0, "user", "first"), Entry("r.10", 0, "user", '"execution":"r.1"')]
        entries += [Entry("r.1", 0, "user", "last"), Entry("r.1", 0, "user", "torn")]
        offsets = list(map(log.append, entries))
        log.flush()
    path.write_bytes(path.read_bytes()[:-1])
    assert records_with(path, WorkerRecord, "execution", ["r.1"]) == [entries[0], entries[2]]
    assert records_with(path, WorkerRecord, "execution", ["r.1"], offsets[3] - 1) == [entries[0]]
