"""When a model may be sent its next request. Every run of a project shares this state. No I/O; time is given."""

import math

from msgspec import Struct

from evidence.records import RateLimits

_HEADROOM = 0.98  # of a configured rate, since requests bunch up on their way
_SLACK_SECONDS = 0.05  # a late timer may be made up for
_GONE_SECONDS = 5.0
_MEMORY_SECONDS = 60.0
_LONGEST_PROBE_GAP_SECONDS = 30.0
_LONGEST_HOLD_SECONDS = 3600.0
_GUESS_CALM = 6


class Share(Struct):
    seen: float
    in_flight: int = 0
    waiting: bool = False


class Learned(Struct):
    """A rate found from refusals. It is set just under what was accepted, and then raised ever faster."""

    rate: float | None  # requests a second; None until the first hold has ended
    since: float  # the last refusals
    period_start: float
    accepted: float = 0  # from `since` to `period_start`
    sent: int = 0  # in this period
    refused: int = 0
    calm: int = _GUESS_CALM  # periods with no refusal
    confirmed: bool = False

    def review(self, now: float) -> None:
        length = now - self.period_start
        if self.rate is None:
            self.rate = max(self.sent - self.refused, 1) / max(length, 0.1)
            self.since = now
        elif length < (min(max(10 / self.rate, 1.0), 10.0) if self.confirmed and not self.refused else 1.0):
            return
        elif self.refused:
            accepted = self.sent - self.refused
            measured = max(accepted / length, max(self.accepted + accepted, 1) / (now - self.since))
            self.rate = 0.97 * min(measured, self.rate)
            self.since, self.accepted, self.calm, self.confirmed = now, 0, 0, self.confirmed or accepted > 0
            self.calm = 0 if self.confirmed else _GUESS_CALM
        else:
            self.accepted += self.sent
            if self.sent >= 0.8 * self.rate * length:
                self.rate *= 1 + min(0.01 * 1.5**self.calm, 1.0)
                self.calm = min(self.calm + 1, 20)
        self.period_start, self.sent, self.refused = now, 0, 0


class Pace(Struct):
    next_request: float = 0.0
    next_tokens: float = 0.0
    hold_until: float = 0.0
    learned: Learned | None = None
    outage: str | None = None
    outage_since: float = 0.0
    probe_gap: float = 0.0
    runs: dict[str, Share] = {}

    def is_free(self, now: float) -> bool:
        return self.learned is None and self.outage is None and now >= self.hold_until

    def attend(self, run: str, now: float) -> Share:
        self.runs = {
            name: share for name, share in self.runs.items() if now - share.seen < _GONE_SECONDS or name == run
        }
        if not self.runs:  # whatever earlier runs met may have been mended since
            self.learned, self.outage, self.hold_until = None, None, 0.0
        if self.learned and now - max(self.learned.since, self.hold_until) > 5 * _MEMORY_SECONDS:
            self.learned.since, self.learned.accepted = now - _MEMORY_SECONDS, self.learned.accepted / 5
        share = self.runs.setdefault(run, Share(now))
        share.seen = now
        return share

    def wait(self, run: str, limits: RateLimits, now: float) -> float:
        """Seconds until this run may send a request. Infinite until one in flight has ended."""
        if self.learned and now >= self.hold_until:
            self.learned.review(now)
        if limits.concurrency:
            own = self.runs[run]
            rivals = [share for share in self.runs.values() if share is not own and share.waiting]
            free = limits.concurrency - sum(share.in_flight for share in self.runs.values())
            if free <= sum(rival.in_flight < own.in_flight for rival in rivals):
                return math.inf
        return max(self.hold_until, self.next_request, self.next_tokens, now) - now

    def take(self, run: str, limits: RateLimits, tokens: int, now: float) -> None:
        self.runs[run].in_flight += 1
        rate = _HEADROOM * (limits.requests_per_minute or math.inf) / 60
        if self.learned:
            self.learned.sent += 1
            rate = min(rate, self.learned.rate or math.inf)
        self.next_request = max(self.next_request, now - _SLACK_SECONDS) + 1 / rate
        self.use_tokens(limits, tokens, now)
        if self.outage:
            self.probe_gap = min(2 * self.probe_gap, _LONGEST_PROBE_GAP_SECONDS)
            self.hold_until = now + self.probe_gap

    def use_tokens(self, limits: RateLimits, tokens: int, now: float) -> None:
        """Negative to give back what an estimate had too much."""
        if limits.tokens_per_minute:
            seconds = tokens / (_HEADROOM * limits.tokens_per_minute / 60)
            self.next_tokens = max(self.next_tokens, now - _SLACK_SECONDS) + seconds

    def refused(self, retry_after: float | None, lately_sent: int, now: float) -> None:
        """By a rate limit. `lately_sent` is the first guess at how many requests it took to reach it."""
        learned = self.learned = self.learned or Learned(None, now, now, sent=lately_sent)
        learned.refused += 1
        # A stray refusal at a known pace holds only its own request. Holding all would waste a window each time.
        stray = learned.rate is not None and (learned.refused < 2 or 4 * learned.refused < learned.sent)
        if (not stray or (retry_after or 0) > 1) and (retry_after is not None or now >= self.hold_until):
            self.hold(1.0 if retry_after is None else retry_after, now)

    def hold(self, seconds: float, now: float) -> None:
        self.hold_until = max(self.hold_until, now + min(seconds, _LONGEST_HOLD_SECONDS))

    def pause(self, reason: str, retry_after: float | None, now: float) -> None:
        if self.outage is None:
            self.outage, self.outage_since, self.probe_gap = reason, now, 1.0
            self.hold(self.probe_gap, now)
        self.hold(retry_after or 0.0, now)

    def answered(self, sent_at: float) -> None:
        if self.outage and sent_at > self.outage_since:
            self.outage, self.hold_until = None, 0.0
