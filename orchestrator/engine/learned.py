"""A rate limit that nobody configured, found from a provider's refusals. No I/O; time is given."""

import math

from msgspec import Struct, field

WINDOW_SECONDS = 5.0  # a longer wait means that a window, such as a minute's, is spent
SHUT_OUT = 10  # refusals in a row
_MEMORY_SECONDS = 60.0
_GUESS_CALM = 7  # a first guess may be far too low, so it rises quickly
_SHARE_MEMORY = 30  # requests
_SCATTERED = 5  # refusals
_TRIAL_SECONDS = 30.0
_TRIAL_REQUESTS = 300


class Doubt(Struct):
    """Some providers refuse a share of requests at any pace, and slowing down for those would never end.

    So after some scattered refusals comes a trial, in which none counts and the rate rises. A real limit ends it
    early, by refusing a larger share.
    """

    share: float = 0.0  # of the latest requests, that were refused
    sent: int = 0  # these two count from the last bunch of refusals, or from a trial's start or end
    refused: int = 0
    trial_began: float | None = None
    tolerated: float = 0.0  # the share that ends the trial
    found: float = 0.0  # the rate that the last trial showed to be safe
    trials: int = 0

    def note_sent(self) -> None:
        self.sent += 1
        self.share -= self.share / _SHARE_MEMORY

    def weigh_refusal(self, rate: float, now: float, *, bunched: bool) -> float | None:
        """The rate to cut from, or None if this refusal doesn't count."""
        self.refused += 1
        self.share += 1 / _SHARE_MEMORY
        if self.trial_began is not None:
            seconds = now - self.trial_began
            if self.share > self.tolerated:
                self.found = 0.8 * rate * (1 - self.share)
            elif seconds > _TRIAL_SECONDS and self.sent > _TRIAL_REQUESTS:
                self.found = self.sent / seconds
            else:
                return None
            self.trial_began, self.sent, self.refused = None, 0, 0
            return self.found
        # Trials grow rare while the rate stays near what the last one found.
        due = _SCATTERED * (1 if rate < self.found / 2 else 16**self.trials)
        if bunched:
            self.sent = self.refused = 0
        elif due <= self.refused < self.sent / 6:
            self.tolerated = 0.1 + 1.5 * self.refused / self.sent
            self.trial_began, self.sent, self.refused, self.trials = now, 0, 0, min(self.trials + 1, 8)
            return None
        return rate


class Learned(Struct):
    """A rate found from refusals. Each one lowers it a little, and while there are none it rises ever faster.

    Its factors are fitted to the simulated providers of tests/spending/test_pace.py, which judge any change to them.
    """

    rate: float | None  # requests a second; None until the first hold has ended
    last_sent: float
    accepted: float  # since `counted_from`
    counted_from: float
    calm: float = _GUESS_CALM  # how long there has been no refusal, in steps
    unrefused: int = 0  # requests sent since the last refusal
    usual: float = 0.0  # the rate before a spell in which everything was refused
    in_a_row: int = 0  # refusals with nothing accepted between them
    window_spent: bool = False  # nothing is accepted for a long while, so only the average says anything
    shut_at: float = 0.0  # the first of those refusals in a row
    has_reopened: bool = False
    ceiling: tuple[float, float] | None = None  # the average when a window last reopened, and when that was
    doubt: Doubt = field(default_factory=Doubt)

    def review(self, now: float) -> None:
        """When a request could go."""
        if self.window_spent:
            self._note_reopening(now)
        if self.rate is None or self.window_spent:
            self.rate, self.window_spent, self.last_sent = self._average(now), False, now
        if now - self.counted_from > 3 * _MEMORY_SECONDS:
            self.accepted, self.counted_from = self._average(now) * 2 * _MEMORY_SECONDS, now - 2 * _MEMORY_SECONDS

    def sent(self, now: float) -> None:
        assert self.rate
        self.accepted += 1
        self.unrefused += 1
        self.doubt.note_sent()
        # Time counts only while the rate is what holds requests back. At a low rate, a step is ten requests.
        seconds = min(now - self.last_sent, 2 / self.rate)
        steps = seconds if self.calm >= _GUESS_CALM else seconds * min(self.rate / 10, 1)
        if self.unrefused > SHUT_OUT and self.rate < self.usual:
            self.rate *= 1.25
        if self.unrefused == 6 and self.in_a_row >= SHUT_OUT:  # a spell of refusals is over, and taught nothing
            self.calm = max(self.calm, _GUESS_CALM + 2)
        if self.doubt.trial_began is not None:
            self.rate *= 1 + seconds * min(self.rate / 50, 0.5)  # 2% a request, and at most half in a second
        self.last_sent, self.calm = now, min(self.calm + steps, 20)
        self.rate *= 1 + min(0.01 * 1.5**self.calm, 1.0) * min(steps, 1)
        if self.unrefused == 4 and now - self.counted_from > _MEMORY_SECONDS / 2:
            self.rate = max(self.rate, 0.9 * self._average(now))
        if self.unrefused == 2 and self.in_a_row >= SHUT_OUT and now - self.shut_at > WINDOW_SECONDS:
            self._note_reopening(now)
        if self.ceiling:
            # A window accepts any pace until it is spent, so a lack of refusals says little until it has turned.
            average, since = self.ceiling
            self.rate = min(self.rate, average * (1 + 0.01 * 3 ** min((now - since) / _MEMORY_SECONDS, 20)))

    def refused(self, retry_after: float | None, now: float) -> None:
        self.accepted -= 1
        self.in_a_row = self.in_a_row + 1 if self.unrefused <= 1 else 1
        if self.in_a_row == 1:
            self.shut_at = now
        if self.rate is not None:
            rate = self.doubt.weigh_refusal(self.rate, now, bunched=self.in_a_row > 2 or (retry_after or 0) > 1)
            self.rate, self.calm = self.rate if rate is None else self._cut(rate, retry_after), 0
        self.unrefused = 0

    def _cut(self, rate: float, retry_after: float | None) -> float:
        if self.unrefused > SHUT_OUT or (retry_after or 0) > WINDOW_SECONDS:
            self.usual = 0.0
        elif self.in_a_row == 5:
            self.usual = max(self.usual, rate)
        slight = min(2.5, rate / 8) + (rate / 50 if self.calm > 1 else 0)
        cut = rate / 6 if self.in_a_row > 4 else slight
        # A limit that reopens in t seconds allows a request every t seconds.
        least = 0.0 if retry_after is None else 1 / (math.ceil(retry_after) or 0.1)
        return max(rate - cut, min(rate, least), 1 / _MEMORY_SECONDS)

    def _note_reopening(self, now: float) -> None:
        """Once may be a mishap. Again, with a minute counted, it is a window, and the average is its limit."""
        if self.has_reopened and now - self.counted_from > _MEMORY_SECONDS and self.accepted > 3 * SHUT_OUT:
            self.rate = self._average(now)
            self.ceiling = self.rate, now
        self.has_reopened = True

    def _average(self, now: float) -> float:
        return max(self.accepted, 1) / max(now - self.counted_from, 0.5)
