"""A Redis and its workers on this machine, which can't outlive the process that started them.

Workers hold a pipe from that process, and drain when it closes. Redis holds a pipe from that process and from
every worker, and ends when the last of them has gone.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from evidence.errors import Refused
from evidence.files import make_folder
from evidence.project import Project
from evidence.workers import forget_dead_workers
from orchestrator.fleet.redis_server import Address, redis_program
from orchestrator.fleet.standing import DRAIN_SECONDS
from workers.cluster.connections import check_reachable

Process = subprocess.Popen[bytes]

# $0 is the server, and $1 its settings. The subshell stays to end the process group once the pipe closes.
_REDIS_ON_A_LIFELINE = 'exec 3<&0; (read -r _ <&3; rm -f "$1"; kill -s KILL 0) & exec "$0" "$1" 3<&-'
_START_SECONDS = 10.0
_RESTART_SECONDS = 0.5
_QUICK_EXITS = 5
_EARLY_SECONDS = 60.0
_FAILING_RESTART_SECONDS = 10.0
_SERVER_PARTING_SECONDS = DRAIN_SECONDS + 10


def fleet_log(project: Project) -> Path:
    return project.home / "logs" / "fleet.log"


class LocalFleet:
    def __init__(self, project: Project, size: int, slots: int, process_slots: int, *, standing: bool = False) -> None:
        """A `standing` one is `fanfold up`'s: it has a server, and workers from elsewhere may join it."""
        self.log_path = fleet_log(project)
        self.url = ""
        self.size = size  # `tend` follows a change
        self._project = project
        self._standing = standing
        self._worker_arguments = [str(slots), str(process_slots), *["--standing"] * standing]
        self._settings: Path | None = None
        self._redis: Process | None = None
        self._server: Process | None = None
        self._workers: dict[Process, float] = {}  # when each started
        self._leaving: list[Process] = []
        self._tended_at = 0.0
        self._exits_at_start = 0
        self._last_exit_at = 0.0
        self._lifeline = list(os.pipe())

    def start(self, address: Address | None = None) -> None:
        address = address or Address()
        make_folder(self.log_path.parent)
        for _ in range(3):  # another program may take the port between our look and Redis's start
            bound = address.bound()
            self.url = bound.url
            self._remove_settings()
            self._settings = self._project.write_secret(f"redis-{bound.port}.conf", bound.settings)
            if self._start_redis():
                self.tend()
                return
        raise Refused("redis-failed", f"Redis didn't start. Its output is in {self.log_path}.")

    def tend(self) -> None:
        """Replaces whatever has died, and brings the workers to `size`."""
        if time.monotonic() - self._tended_at < _RESTART_SECONDS:
            return
        self._tended_at = time.monotonic()
        if self._redis and self._redis.poll() is not None:
            self._start_redis()
        if self._standing and (self._server is None or self._server.poll() is not None):
            _close_input(self._server)
            self._server = self._spawn_with_url("orchestrator.fleet.serve")
        self._tend_workers()

    def _tend_workers(self) -> None:
        for worker in [worker for worker in self._workers if worker.poll() is not None]:
            self._last_exit_at = time.monotonic()
            is_early = self._last_exit_at - self._workers.pop(worker) < _EARLY_SECONDS
            self._exits_at_start = self._exits_at_start + 1 if is_early and worker.returncode > 0 else 0
            _close_input(worker)
        self._leaving = [worker for worker in self._leaving if worker.poll() is None]
        while len(self._workers) > self.size:
            self._leaving.append(self._workers.popitem()[0])
            _close_input(self._leaving[-1])
        if self.failing and time.monotonic() - self._last_exit_at < _FAILING_RESTART_SECONDS:
            return
        while len(self._workers) < self.size:
            self._workers[self._spawn_with_url("workers.cluster", *self._worker_arguments)] = time.monotonic()

    @property
    def worker_pids(self) -> list[int]:
        """Not those that are leaving."""
        return [worker.pid for worker in self._workers]

    @property
    def failing(self) -> bool:
        """Its workers exit with an error as fast as they are replaced."""
        return self._exits_at_start >= _QUICK_EXITS * max(self.size, 1)

    def stop(self, drain_seconds: float = 0.0) -> None:
        if not self._lifeline:
            return
        if self._server:  # first, so that its runs send nothing more
            _end([self._server], _SERVER_PARTING_SECONDS)
        _end([*self._workers, *self._leaving], drain_seconds)
        self._end_redis()
        self._remove_settings()
        self.let_go()
        forget_dead_workers(self._project)

    def let_go(self) -> None:
        """The workers finish what they have, and then all of it exits by itself."""
        for worker in self._workers:
            _close_input(worker)
        while self._lifeline:
            os.close(self._lifeline.pop())

    def _start_redis(self) -> bool:
        self._end_redis()
        command = ["sh", "-c", _REDIS_ON_A_LIFELINE, redis_program(), str(self._settings)]
        self._redis = self._spawn(command, self._lifeline[0])
        deadline = time.monotonic() + _START_SECONDS
        while self._redis.poll() is None and time.monotonic() < deadline:
            with suppress(Refused):
                check_reachable(self.url)
                return True
            time.sleep(0.01)
        return False

    def _end_redis(self) -> None:
        if self._redis:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._redis.pid, signal.SIGKILL)
            self._redis.wait()

    def _remove_settings(self) -> None:
        if self._settings:
            self._settings.unlink(missing_ok=True)

    def _spawn_with_url(self, module: str, *arguments: str) -> Process:
        """The URL goes through the pipe, since a command line is public."""
        command = [sys.executable, "-P", "-m", module, str(self._project.root), *arguments]
        process = self._spawn(command, subprocess.PIPE, self._lifeline[1])
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(f"{self.url}\n".encode())
        return process

    def _spawn(self, command: list[str], stdin: int, *inherited: int) -> Process:
        """In a session of its own, so that Ctrl-C reaches only the process that decides what it means."""
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                command,
                bufsize=0,
                cwd=self._project.secrets,  # Redis would load a dump.rdb that it found in the project
                stdin=stdin,
                stdout=log,
                stderr=log,
                pass_fds=inherited,
                start_new_session=True,
            )


def _end(processes: list[Process], patience: float) -> None:
    deadline = time.monotonic() + patience
    for process in processes:
        _close_input(process)
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        process.kill()
    for process in processes:
        process.wait()


def _close_input(process: Process | None) -> None:
    if process and process.stdin:
        process.stdin.close()
