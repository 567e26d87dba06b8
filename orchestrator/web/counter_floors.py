"""Keeps counters from falling when the dashboard restarts after a prune. Prometheus would take that for a surge."""

from contextlib import suppress

from prometheus_client.core import Metric

from evidence.documents import read_document, write_document
from evidence.errors import FanfoldError
from evidence.project import Project


class CounterFloors:
    def __init__(self, project: Project) -> None:
        self._path = project.home / "fleet" / "counters.json"
        self._served: dict[str, float] = {}  # by series, as the last scrape had them
        self._lifts: dict[str, float] = {}
        with suppress(FanfoldError):
            self._served = read_document(self._path, dict[str, float])

    def lift(self, counters: list[Metric]) -> list[Metric]:
        served = dict(self._served)
        for family in counters:
            for place, sample in enumerate(family.samples):
                series = f"{sample.name}{sorted(sample.labels.items())}"
                lift = self._lifts.setdefault(series, max(served.get(series, 0) - sample.value, 0))
                served[series] = max(sample.value + lift, served.get(series, 0))
                family.samples[place] = sample._replace(value=served[series])
        if served != self._served and any(served.values()):
            self._served = served
            with suppress(FanfoldError):  # the metrics matter most when the disk is full
                write_document(self._path, served)
        return counters
