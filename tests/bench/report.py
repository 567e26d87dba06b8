"""Medians, comparisons, and their Markdown."""

import math
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from statistics import median

from tests.bench.meter import Sample

Samples = dict[str, list[Sample]]  # by the name of a row
Medians = dict[str, Sample]


@dataclass(frozen=True)
class Comparison:
    what: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.value <= (self.at_most or math.inf)

    @property
    def target(self) -> str:
        if self.at_least:
            return f"at least {self.at_least:.3g}"
        return f"at most {self.at_most:.3g}" if self.at_most else ""


@dataclass(frozen=True)
class Panel:
    """A bar for each row, where shorter is better."""

    title: str
    unit: str
    figure: Callable[[Sample], float]
    without: str | None = None  # a row that does other work

    def of(self, samples: Samples) -> dict:
        bars = {name: list(map(self.figure, rounds)) for name, rounds in samples.items() if name != self.without}
        return {"title": self.title, "unit": self.unit, "bars": bars}


def medians_of(samples: Samples) -> Medians:
    return {name: _median(rounds) for name, rounds in samples.items()}


def _median(rounds: list[Sample]) -> Sample:
    figures = zip(*map(astuple, rounds), strict=True)
    return Sample(*(None if None in values else median(values) for values in figures))


def figures_table(measured: dict[str, Samples]) -> str:
    header = ["Workload", "Measured", "Calls", "Median s", "Min to max s", "Calls/s", "CPU ms a call", "Peak MB"]
    rows = (
        [workload, name, *_figures(rounds)]
        for workload, samples in measured.items()
        for name, rounds in samples.items()
    )
    return _markdown(header, rows)


def _figures(rounds: list[Sample]) -> list[str]:
    middle, times = _median(rounds), [sample.seconds for sample in rounds]
    return [
        f"{middle.calls:,.0f}",
        f"{middle.seconds:.2f}",
        f"{min(times):.2f} to {max(times):.2f}" if len(times) > 1 else "one round",
        f"{middle.calls / middle.seconds:,.0f}",
        "" if middle.cpu_seconds is None else f"{1000 * middle.cpu_seconds / middle.calls:.3f}",
        "" if middle.peak_bytes is None else f"{middle.peak_bytes / 1e6:,.0f}",
    ]


def comparisons_table(compared: dict[str, list[Comparison]], *, judged: bool) -> str:
    def verdict(comparison: Comparison) -> str:
        if not comparison.target:
            return ""
        return ("yes" if comparison.met else "**no**") if judged else "not judged at this scale"

    rows = (
        [workload, comparison.what, _number(comparison.value), comparison.target, verdict(comparison)]
        for workload, comparisons in compared.items()
        for comparison in comparisons
    )
    return _markdown(["Workload", "Of the medians", "Result", "Target", "Met"], rows)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.2f}"


def _markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
