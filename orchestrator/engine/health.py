"""Tells a model's outage from some calls' own failures, and notices a run in which nothing works. No I/O."""

from collections import deque

from evidence.records import Cause, Trouble

_VICTIMS = 3  # calls that must fail in a row before errors are put down to the provider
# With no other call left to try, an outage and a few bad prompts look the same. The more calls fail, the less likely
# that all are bad, so the wait is this times the square of their number.
_PATIENCE_SECONDS = 5.0
_MOST_PATIENCE_SECONDS = 4 * 3600.0
_HOPELESS_AT_FIRST = 8
_HOPELESS_LATER = 100


class Health:
    """Of one model, as one run sees it. Requests are numbered in the order they go."""

    def __init__(self) -> None:
        self.streak_cause: Cause | None = None
        self.streak_message = ""
        self.streak = 0
        self.blames_the_calls = False  # a pause ran out of calls to probe with, and none has been answered since
        self._ever_succeeded = False
        self._sent = 0
        self._newest_answered = 0
        self._victims: dict[str, int] = {}  # a request's number, by call
        self._failing_since = 0.0  # when the last of them joined
        self._answered_at: deque[float] = deque(maxlen=100_000)

    def next_request(self) -> int:
        self._sent += 1
        return self._sent

    def answered(self, request: int, now: float) -> None:
        self.blames_the_calls = False
        self._newest_answered = max(self._newest_answered, request)
        if self._victims:
            self._victims = {call: failed for call, failed in self._victims.items() if failed > request}
        self._answered_at.append(now)
        while self._answered_at[0] < now - 1:
            self._answered_at.popleft()

    def answered_lately(self, now: float) -> int:
        return sum(at >= now - 1 for at in self._answered_at)

    def was_answered_after(self, request: int) -> bool:
        return self._newest_answered > request

    def is_outage(
        self, trouble: Trouble, call: str, first_failed: int, now: float, *, suspect: bool, others_wait: bool
    ) -> bool:
        """`first_failed` is the call's first request that failed. A `suspect` call failed in an earlier run too."""
        has_answered = self._newest_answered > 0
        if trouble.kind == "quota" or (trouble.kind == "unreachable" and has_answered):
            return True
        if trouble.kind == "unreachable" or suspect or self.was_answered_after(first_failed):
            return False
        if call not in self._victims:
            self._failing_since = now
        self._victims[call] = first_failed
        if len(self._victims) < _VICTIMS:
            return False
        others_can_tell = others_wait and not self.blames_the_calls  # by showing that it has passed
        if trouble.kind != "unavailable":  # a plain error may well come from the prompts
            return has_answered and others_can_tell
        patience = min(_PATIENCE_SECONDS * len(self._victims) ** 2, _MOST_PATIENCE_SECONDS)
        return others_can_tell or now - self._failing_since < patience

    def call_ended(self, cause: Cause | None, message: str) -> None:
        self._ever_succeeded = self._ever_succeeded or cause is None
        self.streak = 0 if cause is None else self.streak + 1 if cause == self.streak_cause else 1
        self.streak_cause, self.streak_message = cause, message

    @property
    def seems_hopeless(self) -> bool:
        return self.streak >= (_HOPELESS_LATER if self._ever_succeeded else _HOPELESS_AT_FIRST)
