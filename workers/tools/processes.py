"""Running a program so that nothing it started outlives its call."""

import asyncio
import codecs
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO

from workers.context import Context, CutOff
from workers.tools import reaper

MOST_BYTES = 256 * 2**20  # of output, or one that never stops printing would fill the disk
_TRANSCRIBE_SECONDS = 0.5
_LISTEN_SECONDS = 0.02  # how far a program can get past a limit before it is killed


class NotStarted(Exception):
    pass


def not_started(program: str, error: OSError, context: Context) -> NotStarted:
    return NotStarted(f"Can't start {program!r} on {context.worker}: {error.strerror}.")


@dataclass
class Ended:
    exit_code: int  # negative for a signal
    stdout: str
    stderr: str


class _Output:
    """A file, not a pipe: a background child that kept a pipe open would hold the call for ever."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name = name
        self.file = file
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._offset = 0
        self._untold = ""
        self._unended = bytearray()

    def whole(self) -> str:
        self.file.seek(0)
        return self.file.read().decode(errors="replace")

    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def _news(self) -> bytes:
        data = os.pread(self.file.fileno(), max(self.size() - self._offset, 0), self._offset)
        self._offset += len(data)
        return data

    def lines(self, *, last: bool) -> list[bytes]:
        ended, newline, rest = (self._news() + b"\n" * last).rpartition(b"\n")
        lines = b"".join((self._unended, ended)).split(b"\n") if newline else []
        if newline:
            self._unended.clear()
        self._unended += rest
        return lines

    def transcribe(self, context: Context) -> None:
        text = context.redactor.text(self._untold + self._decode(self._news()))
        told = len(text) - context.redactor.unfinished(text)
        self._untold = text[told:]
        if told:
            context.transcribe(self.name, text[:told])


async def run_program(
    argv: Sequence[str],
    context: Context,
    *,
    environment: dict[str, str],
    stdin: str | None,
    transcribe: bool,
    ends_call: bool = False,
    listen: Callable[[list[bytes]], bool] | None = None,
    sweep: bool = False,
) -> Ended:
    """With `transcribe`, the output of a program that lingers or is cut off goes to the transcript.

    `listen` gets the lines of standard output as they arrive, in place of the result, and has the program killed by
    returning False. `sweep` also ends what left the program's process group, for a look at every process.
    """
    mark = reaper.new_mark()
    with ExitStack() as stack:
        source, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        source.write((stdin or "").encode())
        source.seek(0)
        outputs = [_Output("stdout", out), _Output("stderr", err)]
        followed = outputs[bool(listen) :] if transcribe else []

        def hear(*, last: bool) -> bool:
            return listen(outputs[0].lines(last=last)) if listen else not floods()

        def floods() -> bool:
            return not listen and sum(output.size() for output in outputs) > MOST_BYTES

        def ended() -> Ended:
            if floods():
                raise CutOff(
                    "cut-off-answer", f"{argv[0]} printed over {MOST_BYTES // 2**20} MB. Have it write a file."
                )
            return Ended(exited.result(), "" if listen else outputs[0].whole(), outputs[1].whole())

        try:
            process = subprocess.Popen(
                argv,
                cwd=context.folder,
                env={**environment, reaper.VARIABLE: mark},
                stdin=source,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise not_started(argv[0], error, context) from None
        exited = reaper.exit_of(process)
        interval = _LISTEN_SECONDS if listen else _TRANSCRIBE_SECONDS
        try:
            while not (await asyncio.wait([exited], timeout=interval))[0] and hear(last=False):
                for output in followed:
                    output.transcribe(context)
            if sweep or not exited.done():
                await reaper.end_marked_soon(mark, process.pid)
                await asyncio.wait([exited])
        except asyncio.CancelledError:
            await reaper.end_marked_soon(mark, process.pid)
            if ends_call:
                await asyncio.wait([exited], timeout=_TRANSCRIBE_SECONDS)
                if exited.done() and exited.result() != -signal.SIGKILL:  # it had finished, so its result stands
                    return ended()
            for output in followed:
                output.transcribe(context)
            raise
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            hear(last=True)
        return ended()
