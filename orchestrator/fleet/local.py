"""A Redis and its workers on this machine, which can't outlive the process that started them.

Workers hold a pipe from that process, and drain when it closes. Redis holds a pipe from that process and from
every worker, and ends when the last of them has gone.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from evidence.errors import Refused
from evidence.files import make_folder
from evidence.project import Project
from evidence.workers import forget_dead_workers
from workers.cluster.connections import check_reachable

# $0 is the server, and $1 its settings. The subshell stays to end the process group once the pipe closes.
_REDIS_ON_A_LIFELINE = 'exec 3<&0; (read -r _ <&3; rm -f "$1"; kill -s KILL 0) & exec "$0" "$1" 3<&-'
_START_SECONDS = 10.0
_RESTART_SECONDS = 0.5
_QUICK_EXITS = 5


def redis_program() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise Refused(
            "no-redis",
            "Workers need Redis, and neither redis-server nor valkey-server is on PATH. Install it with "
            "`apt install redis-server`, `dnf install valkey` or `brew install redis`, or run with --embedded.",
        )
    return program


class LocalFleet:
    def __init__(self, project: Project, size: int, slots: int, process_slots: int) -> None:
        self.log_path = project.home / "logs" / "fleet.log"
        self.url = ""
        self._project = project
        self._size = size
        self._slots = [str(slots), str(process_slots)]
        self._settings: Path | None = None
        self._redis: subprocess.Popen[bytes] | None = None
        self._workers: list[subprocess.Popen[bytes]] = []
        self._tended_at = 0.0
        self._exits_at_start = 0
        self._lifeline = list(os.pipe())

    def start(self) -> None:
        password = secrets.token_hex(24)
        make_folder(self.log_path.parent)
        for _ in range(3):  # another program may take the port between our look and Redis's start
            port = _free_port()
            self.url = f"redis://:{password}@127.0.0.1:{port}/0"
            settings = f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nloglevel warning\n'
            self._remove_settings()
            self._settings = self._project.write_secret(f"redis-{port}.conf", settings)
            if self._start_redis():
                self.tend()
                return
        raise Refused("redis-failed", f"Redis didn't start. Its output is in {self.log_path}.")

    def tend(self) -> None:
        """Replaces whatever has died."""
        if time.monotonic() - self._tended_at < _RESTART_SECONDS:
            return
        self._tended_at = time.monotonic()
        if self._redis and self._redis.poll() is not None:
            self._start_redis()
        for worker in [worker for worker in self._workers if worker.poll() is not None]:
            self._exits_at_start = self._exits_at_start + 1 if worker.returncode > 0 else 0
            self._workers.remove(worker)
            _close_input(worker)
        while len(self._workers) < self._size:
            command = [sys.executable, "-P", "-m", "workers.cluster", str(self._project.root), *self._slots]
            worker = self._spawn(command, subprocess.PIPE, self._lifeline[1])
            self._workers.append(worker)
            assert worker.stdin
            with suppress(BrokenPipeError):
                worker.stdin.write(f"{self.url}\n".encode())

    @property
    def failing(self) -> bool:
        """Its workers exit with an error as fast as they are replaced."""
        return self._exits_at_start >= _QUICK_EXITS * self._size

    def stop(self, drain_seconds: float = 0.0) -> None:
        if not self._lifeline:
            return
        deadline = time.monotonic() + drain_seconds
        for worker in self._workers:
            _close_input(worker)
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.wait(max(deadline - time.monotonic(), 0))
            worker.kill()
        for worker in self._workers:
            worker.wait()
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

    def _spawn(self, command: list[str], stdin: int, *inherited: int) -> subprocess.Popen[bytes]:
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


def _close_input(worker: subprocess.Popen[bytes]) -> None:
    if worker.stdin:
        worker.stdin.close()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
