"""Ends process trees: a call's when it is cut off, and all of a worker's when the worker dies.

Each program gets a mark in its environment, which its descendants inherit even when they leave its session.
Run as a script, this file waits for its parent to die, then ends everything that carries the parent's mark. A program
may drop its environment, so the parent also tells the script which ones are running.
"""

import asyncio
import atexit
import os
import secrets
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

import psutil

VARIABLE = "FANFOLD_PROCESS_MARK"

_waiting: dict[asyncio.AbstractEventLoop, tuple[list[str], list[int], asyncio.Future[None]]] = {}


@cache
def _watcher() -> tuple[str, subprocess.Popen[bytes]]:
    mark = f"{secrets.token_hex(8)}-"
    watcher = subprocess.Popen(
        [sys.executable, "-P", __file__, mark],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    atexit.register(watcher.communicate)
    return mark, watcher


def new_mark() -> str:
    """It begins with this process's own."""
    return f"{_watcher()[0]}{secrets.token_hex(6)}"


def _tell_watcher(line: bytes) -> None:
    pipe = _watcher()[1].stdin
    assert pipe
    with suppress(OSError, ValueError):  # it is gone, or this process is exiting
        pipe.write(line)


def exit_of(process: subprocess.Popen[bytes]) -> asyncio.Future[int]:
    """asyncio's own child watchers are tied to one loop, or to the main thread."""
    loop = asyncio.get_running_loop()
    exited: asyncio.Future[int] = loop.create_future()
    _tell_watcher(b"+%d\n" % process.pid)

    def wait() -> None:
        code = process.wait()
        _tell_watcher(b"-%d\n" % process.pid)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(exited.set_result, code)

    threading.Thread(target=wait, name="process-exit", daemon=True).start()
    return exited


async def end_marked_soon(mark: str, pid: int) -> None:
    """A stop cancels hundreds of programs at once. They share one look at the machine's processes."""
    loop = asyncio.get_running_loop()

    def end_all() -> None:
        marks, pids, ended = _waiting.pop(loop)
        end_marked(tuple(marks), pids)
        ended.set_result(None)

    if loop not in _waiting:
        _waiting[loop] = ([], [], loop.create_future())
        loop.call_later(0.01, end_all)
    marks, pids, ended = _waiting[loop]
    marks.append(mark)
    pids.append(pid)
    await asyncio.shield(ended)


def end_marked(marks: tuple[str, ...], leaders: list[int]) -> None:
    """Stops them first, so that none can fork out of sight while the tree is being found."""
    found: set[int] = set()
    sessions = set(leaders)
    growing = True
    while growing:
        growing = False
        for pid in set(psutil.pids()) - found - {os.getpid()}:
            with suppress(psutil.Error, OSError):
                process, session = psutil.Process(pid), os.getsid(pid)
                if (
                    session in sessions
                    or process.ppid() in found
                    or process.environ().get(VARIABLE, "").startswith(marks)
                ):
                    os.kill(pid, signal.SIGSTOP)
                    found.add(pid)
                    sessions.add(session)
                    growing = True
    for pid in found:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _outlive_parent(mark: str) -> None:
    running: set[int] = set()
    for line in sys.stdin.buffer:
        (running.add if line.startswith(b"+") else running.discard)(int(line[1:]))
    end_marked((mark,), list(running))


if __name__ == "__main__":
    _outlive_parent(sys.argv[1])
