"""What a workload is."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.bench.meter import Sample
from tests.bench.project import Project
from tests.bench.report import Comparison, Medians, Panel

Trial = Callable[[Project], dict[str, Sample]]  # by the name of a row in the report


@dataclass(frozen=True)
class Workload:
    trials: list[Trial]
    compare: Callable[[Medians], list[Comparison]]
    once: list[Trial] = field(default_factory=list)  # too long to repeat: these run in the first round only
    panel: Panel | None = None  # its part of the chart
    trial_seconds: int = 600


def scaled(calls: int, scale: float) -> int:
    return math.ceil(calls * scale)
