"""Running a program so that nothing it started outlives its call."""

import asyncio
import codecs
import os
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO

from workers.context import Context
from workers.tools import reaper

_TRANSCRIBE_SECONDS = 0.5


class NotStarted(Exception):
    pass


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

    def whole(self) -> str:
        self.file.seek(0)
        return self.file.read().decode(errors="replace")

    def transcribe(self, context: Context) -> None:
        descriptor = self.file.fileno()
        data = os.pread(descriptor, max(os.fstat(descriptor).st_size - self._offset, 0), self._offset)
        self._offset += len(data)
        text = context.redactor.text(self._untold + self._decode(data))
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
) -> Ended:
    """With `transcribe`, the output of a program that lingers or is cut off goes to the transcript."""
    mark = f"{reaper.mark_of_this_process()}{secrets.token_hex(6)}"
    with ExitStack() as stack:
        source, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        source.write((stdin or "").encode())
        source.seek(0)
        outputs = [_Output("stdout", out), _Output("stderr", err)]
        followed = outputs if transcribe else []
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
            raise NotStarted(f"Can't start {argv[0]!r} on {context.worker}: {error.strerror}.") from None
        exited = reaper.exit_of(process)
        try:
            while not (await asyncio.wait([exited], timeout=_TRANSCRIBE_SECONDS))[0]:
                for output in followed:
                    output.transcribe(context)
        except asyncio.CancelledError:
            await reaper.end_marked_soon(mark, process.pid)
            if ends_call:
                await asyncio.wait([exited], timeout=_TRANSCRIBE_SECONDS)
                if exited.done() and exited.result() != -signal.SIGKILL:  # it had finished, so its result stands
                    return Ended(exited.result(), outputs[0].whole(), outputs[1].whole())
            for output in followed:
                output.transcribe(context)
            raise
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        return Ended(exited.result(), outputs[0].whole(), outputs[1].whole())
