"""A command on a real pseudo-terminal."""

import fcntl
import os
import pty
import re
import termios
import threading
from contextlib import suppress

from tests.support.sandbox import until


def _take_the_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY)


class Terminal:
    def __init__(self, fanfold, *arguments, env=None):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.running = fanfold.start(
            *arguments, env={"TERM": "xterm", **(env or {})}, preexec_fn=_take_the_terminal, **streams
        )
        os.close(theirs)
        self._bytes = b""
        self._seen = 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._ours, 65536):
                self._bytes += data

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*\w", "", self._bytes.decode(errors="replace"))

    def expect(self, pattern):
        """After what was expected before."""
        found = until(lambda: re.compile(pattern, re.DOTALL).search(self.text, self._seen))
        self._seen = found.end()
        return found

    def type(self, text):
        os.write(self._ours, text.encode())

    def wait(self, code):
        assert self.running.process.wait(150) == code, self.text
        self._reader.join(5)
        os.close(self._ours)
        return self.text
