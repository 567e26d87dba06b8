"""Starts the `fanfold` entry point by forking a process that has already imported it.

Importing the model libraries takes longer than most tests do. Each command is still a process of its own, with its own
session, folder, environment and streams. With TEST_WITHOUT_FORKING=1, every one is the installed script instead.
"""

import atexit
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import wait

ENABLED = not os.environ.get("TEST_WITHOUT_FORKING")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "tests.support.preloaded"])


def _run(command, env, cwd, out, err, ready):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, (path, mode) in enumerate(((os.devnull, os.O_RDONLY), (out, os.O_WRONLY), (err, os.O_WRONLY))):
        os.dup2(os.open(path, mode), number)
    sys.argv = command
    ready.close()
    from orchestrator.cli.main import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()


class Forked:
    """As much of Popen as the tests use."""

    def __init__(self, command, env, cwd, out, err):
        self._command = command
        self._lock = threading.Lock()
        began, ready = _context.Pipe(duplex=False)
        self._process = _context.Process(target=_run, args=(command, env, str(cwd), str(out), str(err), ready))
        self._process.start()
        self.pid = self._process.pid
        ready.close()
        with began:
            wait([began])

    @property
    def returncode(self):
        return self.poll()

    def poll(self):
        with self._lock:
            return self._process.exitcode

    def wait(self, timeout=None):
        wait([self._process.sentinel], timeout)
        if (code := self.poll()) is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return code

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
