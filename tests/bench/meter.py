"""Time, CPU and memory of every process that the harness has started."""

import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

import psutil

# A look at memory takes CPU from what is measured, so looks grow rarer once a short command would have ended.
_PAUSES = (0.05,) * 6
_LATER_PAUSE, _LASTING_PAUSE = 0.25, 0.9


@dataclass(frozen=True)
class Sample:
    calls: int
    seconds: float
    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    repeats: int | None = None  # calls that ran again


def measure(
    calls: int, action: Callable[[], object], *, uncounted: Collection[int] = (), lasting: bool = False
) -> Sample:
    """`uncounted` holds process ids. The harness's own process never counts.

    Processes that are `lasting` can be looked at once the clock has stopped, and are disturbed less before.
    """
    footprints = [0]
    ended = threading.Event()

    def watch_memory() -> None:
        pauses = iter(() if lasting else _PAUSES)
        while not ended.wait(next(pauses, _LASTING_PAUSE if lasting else _LATER_PAUSE)):
            footprints.append(_total(_memory, uncounted))

    watcher = threading.Thread(target=watch_memory, daemon=True)
    cpu_before = _cpu_so_far(uncounted)
    watcher.start()
    began = time.perf_counter()
    try:
        action()
        seconds = time.perf_counter() - began
        cpu_seconds = _cpu_so_far(uncounted) - cpu_before
    finally:
        ended.set()
        watcher.join()
    return Sample(calls, seconds, cpu_seconds, max(*footprints, _total(_memory, uncounted)))


def _cpu_so_far(uncounted: Collection[int]) -> float:
    """A process that has ended counts through its parent's figures for its children."""
    own = psutil.Process().cpu_times()
    return own.children_user + own.children_system + _total(lambda process: sum(process.cpu_times()[:4]), uncounted)


def _memory(process: psutil.Process) -> int:
    # RSS would count the pages that a prefork pool shares once for each child. Only Linux has PSS.
    return process.memory_full_info().pss if sys.platform == "linux" else process.memory_info().rss


def _total(figure: Callable[[psutil.Process], float], uncounted: Collection[int]) -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        if process.pid not in uncounted:
            with suppress(psutil.NoSuchProcess):
                total += figure(process)
    return total
