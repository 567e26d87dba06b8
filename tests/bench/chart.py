"""Draws the chart, in the peers' environment: PICTURE RESULTS... Of a workload in several results, the last counts."""

import json
import sys
from pathlib import Path
from statistics import median

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The background is left clear, so each colour must show on both white and black.
_INK, _OURS, _THEIRS = "#757d87", "#2f81f7", "#9aa3ad"
_STYLE = {"text.color": _INK, "ytick.color": _INK, "font.size": 10, "svg.fonttype": "none", "svg.hashsalt": "fanfold"}
_INCHES_A_BAR, _BARS_A_TITLE = 0.22, 2.5


def _draw(axes: Axes, panel: dict) -> None:
    bars = sorted(panel["bars"].items(), key=lambda bar: median(bar[1]), reverse=True)
    for place, (name, figures) in enumerate(bars):
        ours, middle = name.startswith("Fanfold"), median(figures)
        axes.barh(name, middle, height=0.7, color=_OURS if ours else _THEIRS, alpha=1 if ours else 0.6)
        axes.hlines(place, min(figures), max(figures), color=_INK, linewidth=1.2)
        look = {"color": _OURS, "weight": "bold"} if ours else {}
        label = f"{middle:#.3g}".rstrip(".") + ("" if len(figures) > 1 else " (one round)")
        axes.annotate(label, (max(figures), place), (4, 0), textcoords="offset points", va="center", **look)
        axes.get_yticklabels()[place].set(**look)
    axes.set_title(f"{panel['title']}: {panel['unit']}", loc="left", weight="bold", size=11)
    axes.set(xticks=[], frame_on=False, ylim=(-0.6, len(bars) - 0.4))
    axes.margins(x=0.22)
    axes.tick_params(length=0)


def main(picture: str, *results: str) -> None:
    workloads = {
        name: each for path in results for name, each in json.loads(Path(path).read_text())["workloads"].items()
    }
    panels = [workload["panel"] for workload in workloads.values() if workload["panel"]]
    heights = [len(panel["bars"]) for panel in panels]
    with matplotlib.rc_context(_STYLE):
        inches = _INCHES_A_BAR * (sum(heights) + _BARS_A_TITLE * len(panels))
        figure = Figure(figsize=(8, inches), layout="constrained")
        for axes, panel in zip(
            figure.subplots(len(panels), squeeze=False, height_ratios=heights).flat, panels, strict=True
        ):
            _draw(axes, panel)
        figure.supxlabel("Shorter is better. Bars are medians, and lines span the rounds.", size=9)
        figure.savefig(picture, transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
