"""What `fanfold run` shows while a run goes, and when it ends."""

import math
import signal
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evidence.documents import Result
from evidence.journal import Said
from evidence.presentation import duration_text, spend_text
from evidence.run_folder import RunFolder
from orchestrator.cli.closing import closing_lines
from orchestrator.cli.terminal import emit_json, failure_lines, one_line, show_result, tell
from orchestrator.launch.options import Observer, Progress

if TYPE_CHECKING:
    from orchestrator.cli.panel import Panel

_RATE_WINDOW_SECONDS = 30.0
_FIRST_LINE_SECONDS = 2.0
_LONGEST_GAP_SECONDS = 30.0
_ERRORS_SHOWN = 3


class Watcher(Observer):
    def __init__(self, *, as_json: bool, on_terminal: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._on_terminal = on_terminal
        self._panel: Panel | None = None
        self._samples: deque[tuple[float, int, int]] = deque()
        self._gap = _FIRST_LINE_SECONDS
        self._next_line = 0.0
        self._errors = 0

    def __enter__(self) -> "Watcher":
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        return self

    def __exit__(self, *_: Any) -> None:
        self._close_panel()

    def waiting(self, text: str) -> None:
        tell(text)

    def started(self, run: RunFolder, opening: str) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop.set())
        if self._as_json:
            paths = {"run_dir": run.path, "journal_path": run.journal, "result_path": run.result_path}
            emit_json(
                {"event": "workflow_start", "run_id": run.id, **{name: str(path) for name, path in paths.items()}}
            )
        tell(opening)
        self._next_line = time.monotonic() + self._gap
        if self._on_terminal:
            from orchestrator.cli.panel import Panel

            self._panel = Panel(run.launch.workflow)

    def said(self, event: Said) -> None:
        where = f"[{'/'.join(event.keys)}] " if event.keys else ""
        if event.source == "error":
            self._errors += 1
            if self._errors <= _ERRORS_SHOWN:
                tell(f"{where}{one_line(event.text.splitlines()[-1])}")
        elif event.source != "phase":
            tell(f"{where}{event.text}")
        elif not event.keys:
            tell(f"Phase: {event.text}")

    def progressed(self, progress: Progress) -> None:
        now = time.monotonic()
        waiting = progress.running + progress.queued
        rate, fall = self._rates(now, progress.done + progress.failed - progress.replayed, waiting)
        # A branch that waits counts once, however many calls it will make. So the queue may fall slower than calls end.
        left = duration_text(waiting / (fall if 0 < fall < rate else rate)) if rate else "unknown"
        if self._panel:
            self._panel.update(progress, rate, left)
        elif now >= self._next_line:
            self._gap = min(2 * self._gap, _LONGEST_GAP_SECONDS)
            self._next_line = now + self._gap
            tell(
                f"{progress.done:,} done, {progress.running:,} running, {progress.queued:,} queued, "
                f"{progress.failed:,} failed; {rate:,.1f} calls/s, time left {left}; {progress.tokens:,} tokens"
            )

    def ended(self, run: RunFolder, result: Result, persisted: bool) -> None:
        self._close_panel()
        if self._as_json:
            ending = {"status": result.status, "result_path": str(run.result_path), "result_persisted": persisted}
            emit_json({"event": "workflow_end", "run_id": run.id, **ending})
        elif result.result is not None:
            show_result(result.result)
        replay = result.replay
        counts = f"{replay.fresh_calls:,} call(s) made"
        counts += f", {replay.replayed_calls:,} reused" if run.launch.predecessor else ""
        counts += f", {result.failed_calls:,} failed" if result.failed_calls else ""
        took = duration_text(result.ended_at - result.started_at)
        tell(f"Run {run.id} {result.status} after {took}: {counts}; {spend_text(result.usage)}.")
        if result.failure:
            tell("\n".join(failure_lines(result.failure)))
        for line in closing_lines(run, result):
            tell(line)

    def _rates(self, now: float, finished: int, waiting: int) -> tuple[float, float]:
        """Lately, a second: calls that ended, and the fall in those that wait."""
        samples = self._samples
        if samples and waiting > samples[0][2] and finished == samples[0][1]:  # a group is still filling the queue
            samples[0] = (*samples[0][:2], waiting)
        samples.append((now, finished, waiting))
        while len(samples) > 2 and now - samples[0][0] > _RATE_WINDOW_SECONDS and samples[1][1] < finished:
            samples.popleft()
        since, finished_then, waiting_then = samples[0]
        seconds = (now - since) or math.inf
        return (finished - finished_then) / seconds, (waiting_then - waiting) / seconds

    def _close_panel(self) -> None:
        panel, self._panel = self._panel, None
        if panel:
            with suppress(OSError):
                panel.close()
