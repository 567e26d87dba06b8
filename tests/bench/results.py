"""A run's results, written anew as each workload ends: tables, samples and the chart."""

import json
import os
import platform
import subprocess
from dataclasses import asdict
from pathlib import Path

from tests.bench import report
from tests.bench.project import PEERS_PYTHON
from tests.bench.workload import Workload

_CHART = Path(__file__).with_name("chart.py")


class Results:
    def __init__(self, folder: Path, scale: float) -> None:
        self._folder, self._scale = folder, scale
        folder.mkdir(parents=True, exist_ok=True)
        cores, load = os.cpu_count(), os.getloadavg()[0]
        self._machine = f"{platform.system()} {platform.machine()}, {cores} cores, load {load:.1f} at the start"
        self._measured, self._compared, self._kept, self._failed = {}, {}, {}, []

    @property
    def passed(self) -> bool:
        met = all(comparison.met for comparisons in self._compared.values() for comparison in comparisons)
        return not self._failed and (met or self._scale != 1)

    @property
    def markdown(self) -> str:
        parts = [
            f"{self._machine}, Python {platform.python_version()}.",
            report.comparisons_table(self._compared, judged=self._scale == 1),
            report.figures_table(self._measured),
            *(f"**In {name}, {failures} trial(s) failed.**" for name, failures in self._failed),
        ]
        return "\n\n".join(parts) + "\n"

    def add(self, name: str, workload: Workload, samples: report.Samples, failures: int) -> None:
        self._measured[name] = samples
        if failures:
            self._failed.append((name, failures))
        try:
            self._compared[name] = workload.compare(report.medians_of(samples))
        except (KeyError, ValueError):
            if not failures:  # else a row that it needs is missing
                raise
        panel = workload.panel.of(samples) if workload.panel and samples else None
        rounds = {row: list(map(asdict, each)) for row, each in samples.items()}
        self._kept[name] = {"samples": rounds, "failed_trials": failures, "panel": panel}
        kept = {"machine": self._machine, "scale": self._scale, "workloads": self._kept}
        (self._folder / "results.json").write_text(json.dumps(kept, indent=1))
        (self._folder / "results.md").write_text(self.markdown)
        if panel:
            subprocess.run([PEERS_PYTHON, _CHART, "benchmarks.svg", "results.json"], cwd=self._folder, check=True)
