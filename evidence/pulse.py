"""Heartbeats on disk, for orchestrators and workers alike.

The owner keeps its file locked and rewrites it every second. On the owner's machine a free lock proves death at
once, whatever the process ids. From elsewhere there is only silence, timed by the reader's own clock.
"""

import fcntl
import math
import os
import socket
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from evidence.errors import Unwritable
from evidence.files import make_folder, writing

BEAT_SECONDS = 1.0
DEAD = math.inf
_DOUBT_SECONDS = 3 * BEAT_SECONDS


@cache
def _kernel() -> str:
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return boot_id.read_text().strip() if boot_id.exists() else socket.gethostname()


def _lock_domain(descriptor: int) -> bytes:
    """Equal for two processes only if each sees the other's locks."""
    return f"{_kernel()}/{os.fstat(descriptor).st_dev}".encode()


class Pulse:
    """Beats on a thread, so that a busy event loop doesn't look dead."""

    def __init__(self, path: Path, on_fault: Callable[[Unwritable], None] = lambda _: None) -> None:
        self.path = path
        self._on_fault = on_fault
        self._stopped = threading.Event()
        make_folder(path.parent)
        with writing(path):
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                self._beat()
            except OSError:
                self._remove()
                raise
        self._thread = threading.Thread(target=self._keep_beating, name="pulse", daemon=True)
        self._thread.start()

    def _beat(self) -> None:
        os.pwrite(self._descriptor, b"%s %.3f\n" % (_lock_domain(self._descriptor), time.time()), 0)
        os.fsync(self._descriptor)

    def _keep_beating(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            try:
                self._beat()
            except OSError as error:
                self._on_fault(Unwritable(self.path, error))

    def stop(self) -> None:
        if not self._stopped.is_set():
            self._stopped.set()
            self._thread.join()
            self._remove()

    def _remove(self) -> None:
        self.path.unlink(missing_ok=True)
        os.close(self._descriptor)


def _read_beat(path: Path) -> tuple[bytes, bool] | None:
    """The last beat, and whether the owner's process is known to exist. None if it is known to be gone."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    with file:
        beat = file.read()
        if beat.partition(b" ")[0] != _lock_domain(file.fileno()):
            return beat, False
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return beat, True
        return None


def seems_alive(path: Path, patience: float = 20.0) -> bool:
    """One look, for display. It trusts the other machine's clock, so no decision may rest on it."""
    found = _read_beat(path)
    if found is None:
        return False
    beat, exists = found
    try:
        return exists or time.time() - float(beat.split()[-1]) < patience
    except (IndexError, ValueError):
        return False


def is_alive(path: Path) -> bool:
    """For a decision. An owner elsewhere that seems dead may only have a slow clock, so it gets time to beat."""
    if seems_alive(path):
        return True
    watch = Watch(path)
    while watch.silence(time.monotonic()) < _DOUBT_SECONDS and not watch.has_beaten:
        time.sleep(BEAT_SECONDS / 10)
    return watch.has_beaten


def remove_if_dead(path: Path) -> None:
    if _read_beat(path) is None:
        path.unlink(missing_ok=True)


class Watch:
    """Follows one heartbeat."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_beaten = False
        self.process_exists = False
        self._beat: bytes | None = None
        self._looked_at = 0.0
        self._silence = 0.0

    def silence(self, now: float) -> float:
        """Seconds since the beat last changed, or DEAD."""
        found = _read_beat(self.path)
        if found is None:
            return DEAD
        beat, self.process_exists = found
        if beat == self._beat:
            # A reader that was paused itself can't say that the other was silent all that time.
            self._silence += min(now - self._looked_at, 2 * BEAT_SECONDS)
        else:
            self.has_beaten = self._beat is not None
            self._beat, self._silence = beat, 0.0
        self._looked_at = now
        return self._silence
