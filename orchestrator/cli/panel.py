"""The live panel on a terminal."""

import sys
import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.panel import Panel as Frame
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.cli.terminal import harmless, one_line
from orchestrator.launch.options import Progress

_REDRAW_SECONDS = 0.2


class Panel:
    def __init__(self, workflow: str) -> None:
        self._workflow = workflow
        self._drawn_at = 0.0
        # What the workflow prints appears above the panel, as it was written.
        console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._live.start()

    def update(self, progress: Progress, rate: float, left: str) -> None:
        if time.monotonic() - self._drawn_at < _REDRAW_SECONDS:
            return
        self._drawn_at = time.monotonic()
        ended = progress.done + progress.failed
        counts = Text.assemble(
            (f"{progress.done:,} done", "green"),
            f" ({progress.replayed:,} reused)" if progress.replayed else "",
            (f"   {progress.running:,} running", "cyan"),
            f"   {progress.queued:,} queued",
            (f"   {progress.failed:,} failed", "red" if progress.failed else ""),
        )
        rows: list[ProgressBar | Text] = [
            ProgressBar(total=max(ended + progress.running + progress.queued, 1), completed=ended),
            counts,
            Text(f"{rate:,.1f} calls/s   time left {left}   {progress.tokens:,} tokens", "dim"),
            *([Text(harmless(progress.trouble), "yellow")] if progress.trouble else []),
        ]
        grid = Table.grid(expand=True)  # in a plain Group, the bar would swallow the line after it
        for row in rows:
            grid.add_row(row)
        title = Text(harmless(one_line(" · ".join(filter(None, (self._workflow, progress.phase))), 60)))
        with suppress(OSError):
            self._live.update(Frame(grid, title=title, title_align="left", width=78), refresh=True)

    def close(self) -> None:
        self._live.stop()
