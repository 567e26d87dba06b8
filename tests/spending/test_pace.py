"""The pace that runs share, against simulated providers on a simulated clock."""

import heapq
import math
import random
from collections import deque

import pytest

from evidence.work import RateLimits
from orchestrator.engine.pace import Pace


class Bucket:
    def __init__(self, rate, burst, whole_seconds=True):
        self.rate, self.burst, self.level, self.at, self.whole_seconds = rate, burst, burst, 0.0, whole_seconds

    def wait(self, now):
        self.level, self.at = min(self.burst, self.level + (now - self.at) * self.rate), now
        if self.level >= 1:
            self.level -= 1
            return 0
        wait = (1 - self.level) / self.rate
        return math.ceil(wait) if self.whole_seconds else wait


class SlidingWindow:
    def __init__(self, rate, seconds):
        self.rate, self.seconds, self.times = rate, seconds, deque()

    def wait(self, now):
        while self.times and self.times[0] <= now - self.seconds:
            self.times.popleft()
        if len(self.times) < self.rate * self.seconds:
            self.times.append(now)
            return 0
        return math.ceil(self.times[0] + self.seconds - now)


class FixedWindow:
    def __init__(self, rate, seconds):
        self.rate, self.seconds, self.window, self.count = rate, seconds, 0, 0

    def wait(self, now):
        if now // self.seconds != self.window:
            self.window, self.count = now // self.seconds, 0
        self.count += 1
        return 0 if self.count <= self.rate * self.seconds else math.ceil(self.seconds - now % self.seconds)


class ShutForAWhile(Bucket):
    def wait(self, now):
        return 1 if now < 10 else super().wait(now)


class Capricious(Bucket):
    def __init__(self, rate, share):
        super().__init__(rate, rate)
        self.share, self.dice = share, random.Random(1)

    def wait(self, now):
        return 1 if self.dice.random() < self.share else super().wait(now)


def drive(provider, seconds, *, says_when=True, concurrency=32):
    """A run with endless work. Returns the share of the limit that it used, and of its requests that were refused."""
    pace, limits, noise = Pace(), RateLimits(), random.Random(3)
    accepted = refused = 0
    idle, coming, now = concurrency, [], 0.0
    while now < seconds:
        pace.attend("run", now)
        while coming and coming[0][0] <= now:
            _, event, wait = heapq.heappop(coming)
            if event == "refusal":
                pace.refused(wait if says_when else None, accepted + refused, now)
                heapq.heappush(coming, (now + (wait if says_when else 0.5), "ready", 0))
            else:
                idle += 1
        while idle and not pace.wait("run", limits, now):
            pace.take("run", limits, 0, now)
            idle -= 1
            wait = provider.wait(now)
            accepted, refused = accepted + (not wait), refused + bool(wait)
            heapq.heappush(coming, (now + noise.uniform(0.01, 0.05), "refusal" if wait else "ready", wait))
        now += 0.01
    return accepted / (provider.rate * seconds), refused / (accepted + refused)


@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize(
    ("provider", "seconds"),
    [
        (lambda: Bucket(50, 50), 40),
        (lambda: Bucket(50, 5), 40),
        (lambda: Bucket(20, 100, whole_seconds=False), 80),
        (lambda: Bucket(200, 20, whole_seconds=False), 40),
        (lambda: Bucket(2, 2), 900),
        (lambda: SlidingWindow(50, 1), 40),
        (lambda: FixedWindow(50, 1), 40),
        (lambda: SlidingWindow(10, 60), 600),
        (lambda: FixedWindow(10, 60), 600),
    ],
)
def test_an_unannounced_limit_is_mostly_used_and_rarely_met(provider, seconds, says_when):
    used, refused = drive(provider(), seconds, says_when=says_when)
    assert used >= 0.85
    assert refused < 0.05


@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize("share", [0.01, 0.05, 0.1])
def test_refusals_that_have_nothing_to_do_with_the_pace_do_not_slow_it(share, says_when):
    used, _ = drive(Capricious(50, share), 120, says_when=says_when)
    assert used > 0.7


def test_the_pace_recovers_from_a_spell_in_which_everything_is_refused():
    used, _ = drive(ShutForAWhile(100, 100), 60)
    assert used > 0.4


def sent_in(seconds, limits, tokens=0, runs=("a", "b"), pace=None):
    pace, sent = pace or Pace(), []
    for tick in range(seconds * 100):
        now = 1000 + tick / 100
        for run in runs:
            pace.attend(run, now)
            if not pace.wait(run, limits, now):
                pace.take(run, limits, tokens, now)
                sent.append(run)
    return len(sent)


def test_runs_together_keep_to_configured_limits():
    assert 570 <= sent_in(60, RateLimits(requests_per_minute=600)) <= 600
    assert 57 <= sent_in(60, RateLimits(tokens_per_minute=60_000), tokens=1000) <= 60
    assert sent_in(1, RateLimits(concurrency=7)) == 7


def test_runs_together_keep_to_a_rate_that_one_of_them_learned():
    pace = Pace()
    pace.attend("a", 1000)
    pace.refused(1, 10, 1000)
    assert 10 <= sent_in(3, RateLimits(), pace=pace) <= 30


def test_a_dead_runs_slots_come_back():
    pace, limits = Pace(), RateLimits(concurrency=1)
    pace.attend("dead", 0)
    pace.take("dead", limits, 0, 0)
    pace.attend("live", 1)
    assert pace.wait("live", limits, 1) == math.inf
    pace.attend("live", 10)
    assert pace.wait("live", limits, 10) == 0


def test_an_hours_outage_is_probed_gently_and_ends_with_an_answer():
    pace, limits, probes = Pace(), RateLimits(), 0
    pace.attend("run", 0)
    pace.pause("spent", None, 0)
    for now in range(3600):
        if not pace.wait("run", limits, now):
            pace.take("run", limits, 0, now)
            probes += 1
    assert 100 < probes < 130
    pace.answered(sent_at=-1)
    assert pace.outage
    pace.answered(sent_at=3590)
    assert pace.is_free(3600)
