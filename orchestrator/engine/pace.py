"""When a model may be sent its next request. Every run of a project shares this state. No I/O; time is given."""

import math

from msgspec import Struct

from evidence.work import RateLimits
from orchestrator.engine.learned import SHUT_OUT, WINDOW_SECONDS, Learned

_HEADROOM = 0.98  # of a configured rate, since requests bunch up on their way
_SLACK_SECONDS = 0.05  # a late timer may be made up for
_GONE_SECONDS = 5.0
_LONGEST_PROBE_GAP_SECONDS = 30.0
LONGEST_HOLD_SECONDS = 3600.0
_NOTABLE_HOLD_SECONDS = 30.0


class Share(Struct):
    seen: float
    in_flight: int = 0
    waiting: bool = False


class Pace(Struct):
    next_request: float = 0.0
    next_tokens: float = 0.0
    hold_until: float = 0.0
    hold_reason: str | None = None  # of a long one
    learned: Learned | None = None
    outage: str | None = None
    outage_since: float = 0.0
    probe_gap: float = 0.0
    runs: dict[str, Share] = {}

    def is_free(self, now: float) -> bool:
        return self.learned is None and self.outage is None and now >= self.hold_until

    def why_paused(self, now: float) -> str | None:
        if now >= self.hold_until:
            self.hold_reason = None
        return self.outage or self.hold_reason

    def attend(self, run: str, now: float) -> Share:
        self.runs = {
            name: share for name, share in self.runs.items() if now - share.seen < _GONE_SECONDS or name == run
        }
        if not self.runs:  # whatever earlier runs met may have been mended since
            self.learned, self.outage, self.hold_until = None, None, 0.0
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
            self.learned.sent(now)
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

    def refused(self, retry_after: float | None, lately_sent: int, now: float, message: str = "") -> None:
        """By a rate limit. `lately_sent` is the first guess at how many requests it took to reach it."""
        learned = self.learned = self.learned or Learned(None, now, lately_sent, now)
        learned.refused(retry_after, now)
        # At a known pace, a refusal with a short wait holds only its own request. Holding all would waste the wait.
        if retry_after is not None and (retry_after > 1 or learned.rate is None):
            self.hold(retry_after, now)
            learned.window_spent = retry_after > WINDOW_SECONDS
            if retry_after > _NOTABLE_HOLD_SECONDS and not self.hold_reason:
                self.hold_reason = f"Its rate limit asks for a wait of {retry_after:,.0f} s. {message}".strip()
        elif learned.rate is None and now >= self.hold_until:
            self.hold(1.0, now)
        elif retry_after is None and learned.in_a_row >= SHUT_OUT and now >= self.hold_until:
            self.hold(min(learned.in_a_row - SHUT_OUT + 1, WINDOW_SECONDS), now)

    def hold(self, seconds: float, now: float) -> None:
        self.hold_until = max(self.hold_until, now + min(seconds, LONGEST_HOLD_SECONDS))

    def pause(self, reason: str, retry_after: float | None, now: float) -> None:
        if self.outage is None:
            self.outage, self.outage_since, self.probe_gap = reason, now, 1.0
            self.hold(self.probe_gap, now)
        self.hold(retry_after or 0.0, now)

    def answered(self, sent_at: float) -> None:
        if self.outage and sent_at > self.outage_since:
            self.outage, self.hold_until = None, 0.0
