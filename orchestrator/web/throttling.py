"""Which models hold requests back now, from the boards on which the project's runs share their pace."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from evidence.project import Project
from orchestrator.engine.pace import Pace

Reason = Literal["outage", "rate-limit", "configured-limit"]

_LATELY_SECONDS = 5.0  # a run that uses a board signs it twice a second


class Throttle(NamedTuple):
    """Of one model."""

    reason: Reason
    runs: list[str]  # those that it holds up


def throttles(project: Project) -> Iterator[Throttle]:
    now = time.time()
    for path in (project.home / "limits").glob("*.json"):
        # Taking its lock would hold up runs. A read that meets a write misses this one look.
        with suppress(OSError, ValueError):
            pace = msgspec.json.decode(path.read_bytes(), type=Pace)
            is_held = pace.outage is not None or now < pace.hold_until
            present = {run: share for run, share in pace.runs.items() if now - share.seen < _LATELY_SECONDS}
            if runs := [run for run, share in present.items() if is_held or share.waiting]:
                yield Throttle("outage" if pace.outage else "rate-limit" if pace.learned else "configured-limit", runs)
