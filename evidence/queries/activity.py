"""A run's calls over time, in a bounded number of spans, and how fast they end now."""

from collections import deque
from copy import copy

from msgspec import Struct

_MOST_SPANS = 120  # even, since they are joined in pairs
_FIRST_WIDTH_SECONDS = 1 / 32
_RATE_SECONDS = 30.0
_RATE_CALLS = 20  # the window reaches back over at least so many, since a coding agent takes minutes


class Span(Struct, gc=False):
    in_flight: int  # the most at once
    completed: int = 0
    failed: int = 0
    reused: int = 0

    def join(self, later: "Span") -> "Span":
        counts = (self.completed + later.completed, self.failed + later.failed, self.reused + later.reused)
        return Span(max(self.in_flight, later.in_flight), *counts)


class Timeline(Struct):
    start: float
    width: float  # of each span, in seconds
    spans: list[Span]


class Activity:
    def __init__(self, start: float) -> None:
        self._start = start
        self._width = _FIRST_WIDTH_SECONDS
        self._spans: list[Span] = []
        self._in_flight = 0
        self._recent_ends: deque[float] = deque()

    def began(self, at: float) -> None:
        span = self._span_at(at)
        self._in_flight += 1
        span.in_flight = max(span.in_flight, self._in_flight)

    def ended(self, at: float, *, failed: bool) -> None:
        span = self._span_at(at)
        self._in_flight -= 1
        span.failed += failed
        span.completed += not failed
        self._recent_ends.append(at)
        while len(self._recent_ends) > _RATE_CALLS and self._recent_ends[0] < at - _RATE_SECONDS:
            self._recent_ends.popleft()

    def reused(self, at: float) -> None:
        self._span_at(at).reused += 1

    def rate(self, now: float) -> float:
        """Calls a second, lately. Reused ones take no time, and don't count."""
        ends = self._recent_ends
        since = (
            max(min(now - _RATE_SECONDS, ends[-_RATE_CALLS]), self._start) if len(ends) >= _RATE_CALLS else self._start
        )
        return sum(at >= since for at in ends) / (now - since) if now > since else 0.0

    def timeline(self, until: float) -> Timeline:
        self._span_at(until)
        return Timeline(self._start, self._width, list(map(copy, self._spans)))

    def _span_at(self, at: float) -> Span:
        while (index := max(int((at - self._start) / self._width), 0)) >= _MOST_SPANS:
            self._extend_to(_MOST_SPANS - 1)
            self._spans = list(map(Span.join, self._spans[::2], self._spans[1::2]))
            self._width *= 2
        if index >= len(self._spans):
            self._extend_to(index)
        return self._spans[index]

    def _extend_to(self, index: int) -> None:
        self._spans += (Span(self._in_flight) for _ in range(index + 1 - len(self._spans)))
