"""A crash at each durable write of a small run, then a resume."""

import itertools
import os

import pytest

from evidence.logs import read_log
from evidence.records import Finished, WorkerRecord
from tests.proofs import EFFORT
from tests.proofs.mailing import assert_no_effect_twice, assert_true_ending, mailing, reconcile_truthfully
from tests.proofs.world import simulated_world

ITEMS = ["ann", "bob"]

# How many of a write's bytes reach the file.
TEARS = {
    "before": lambda data: 0,
    "mid-line": lambda data: len(data) - 25,
    "no-line-end": lambda data: len(data) - 1,
    "first-line-only": lambda data: data.find(b"\n") + 1,
    "after": len,
}


class Crashes:
    """Kills whichever process makes the writes with these numbers."""

    def __init__(self, world, numbers, tear, *, power_cut=False):
        self.left = list(numbers)
        self._world = world
        self._tear = tear
        self._power_cut = power_cut
        self._writes = itertools.count()
        self._asked_when_recorded = {}
        world.at_write = self._write

    def _write(self, process, data, write):
        world = self._world
        if not self.left or next(self._writes) != self.left[0]:
            return write(data)
        del self.left[0]
        written = max(self._tear(data), 0)
        write(data[:written])
        if self._power_cut:
            self._drop_unsynced_bytes(process)
        for request in _answered_on_disk(world):
            self._asked_when_recorded.setdefault(request, world.outside.asked[request])
        if process.name.startswith("worker"):
            world.start_worker()
        world.kill(process)
        return write(data[written:])

    def _drop_unsynced_bytes(self, process):
        for path in self._world.project.home.rglob("*"):
            inode = path.stat().st_ino
            if path.is_file() and self._world.written_by.get(inode) is process and path.suffix != ".beat":
                os.truncate(path, self._world.synced[inode])

    def assert_nothing_paid_twice(self):
        asked = self._world.outside.asked
        assert {request: asked[request] for request in self._asked_when_recorded} == self._asked_when_recorded


def _answered_on_disk(world):
    for path in world.project.home.rglob("workers/*.ndjson"):
        for record in read_log(path, WorkerRecord):
            if isinstance(record, Finished) and not record.outcome.cause:
                value = record.outcome.value
                yield (value if isinstance(value, str) else value["stdout"]).rpartition(" #")[0]


def crash_and_resume(numbers, tear, *, cluster, power_cut=False):
    """False if there were too few writes for every crash to happen."""
    with simulated_world(cluster=cluster) as world:
        crashes = Crashes(world, numbers, tear, power_cut=power_cut)
        if cluster:
            world.start_worker()
        # A crash can cost one run, and leave a call unconfirmed, which fails the next.
        for _ in range(2 * len(numbers) + 1):
            result = world.run(mailing, items=ITEMS)
            assert_no_effect_twice(world)
            if result and result.status == "completed":
                break
            if result:
                assert result.failure.cause == "unconfirmed", result.error
                reconcile_truthfully(world)
        happened, crashes.left = not crashes.left, []
        assert_true_ending(world, result, ITEMS)
        crashes.assert_nothing_paid_twice()
        if happened and cluster and len(world.broker.workers) == 1:
            assert set(world.outside.asked.values()) == {1}, "the worker lived, so its calls in flight were not lost"
        return happened


def crash_at_each_write(tear, *, after=(), **options):
    """Returns how many there were."""
    first = after[-1] + 1 if after else 0
    for number in range(first, 1000):
        try:
            if not crash_and_resume([*after, number], tear, **options):
                return number - first
        except BaseException as error:
            error.add_note(f"The crashes were at writes {[*after, number]}.")
            raise
    return pytest.fail("The run never stops writing.")


@pytest.mark.parametrize(
    ("tear", "cluster"),
    [*((tear, False) for tear in TEARS), *((tear, True) for tear in TEARS if EFFORT > 1 or tear == "mid-line")],
)
def test_a_crash_at_any_write_costs_nothing_recorded(tear, cluster):
    assert crash_at_each_write(TEARS[tear], cluster=cluster) > 40


@pytest.mark.parametrize("cluster", [False, True], ids=["embedded", "cluster"])
def test_a_power_cut_loses_nothing_that_a_decision_rested_on(cluster):
    assert crash_at_each_write(TEARS["after"], cluster=cluster, power_cut=True) > 40


@pytest.mark.parametrize("cluster", [False, True], ids=["embedded", "cluster"])
@pytest.mark.parametrize("first", [40] if EFFORT == 1 else range(40))
def test_the_recovery_may_crash_too(first, cluster):
    assert crash_at_each_write(TEARS["mid-line"], after=[first], cluster=cluster) > 10
