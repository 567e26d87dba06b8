"""What a server does about a submission whose last try is over. No I/O."""

from dataclasses import dataclass

from evidence.submissions import Reason

CRASHES_IN_A_ROW = 3  # with no new answer between them
CRASHES_IN_ALL = 10  # a workflow whose prompts differ each time would make progress, and pay, for ever
_LONGEST_WAIT_SECONDS = 30.0


@dataclass(frozen=True)
class TryEnd:
    excuse: Reason | None  # with none, it crashed
    progressed: bool


def has_crashed_too_often(ends: list[TryEnd]) -> bool:
    return _fruitless_crashes(ends) >= CRASHES_IN_A_ROW or sum(end.excuse is None for end in ends) >= CRASHES_IN_ALL


def seconds_to_wait(ends: list[TryEnd]) -> float:
    setbacks = 0
    for end in reversed(ends):
        if end.progressed or (end.excuse and end.excuse.code == "suspended"):
            break
        setbacks += 1
    return min(2.0 ** min(setbacks, 10) / 2, _LONGEST_WAIT_SECONDS) if setbacks else 0.0


def _fruitless_crashes(ends: list[TryEnd]) -> int:
    count = 0
    for end in ends:
        count = 0 if end.progressed else count + (end.excuse is None)
    return count
