"""The tool that tools="all" adds. It is not a sandbox."""

import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from typing import IO, Annotated

import psutil
from msgspec import Meta

from workers.context import Context
from workers.tools import reaper
from workers.tools.paging import abridge
from workers.tools.processes import MOST_BYTES, NotStarted, run_program
from workers.tools.threads import in_thread
from workers.tools.tool import Arguments, Scope, ToolError, tool

_SHELL = shutil.which("bash") or "/bin/sh"
# Both streams go to one file of ours, which keeps their order, and is never read whole.
_WRAPPER = f'export {reaper.VARIABLE}="$1"; exec "$0" -c "$3" >>"$2" 2>&1'
_LOOK_SECONDS = 0.25
_KEPT_BYTES = 2**20  # from each end
_KEY_BYTES = bytes(range(0x21, 0x7F))


class Shell(Arguments):
    """Run a command in a new shell in the working folder, with no input. Whatever it starts ends with it."""

    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[float, Meta(gt=0, description="Seconds")] = 600


@tool(Shell, effect=True)
async def shell(given: Shell, scope: Scope) -> str:
    if "\0" in given.command:
        raise ToolError("A command can't hold a NUL character.")
    with scope.context.waiting():
        await scope.context.shell_slots.acquire()
    try:
        return await _result_of(given, scope)
    finally:
        scope.context.shell_slots.release()


async def _result_of(given: Shell, scope: Scope) -> str:
    context = scope.context
    with tempfile.NamedTemporaryFile(prefix="fanfold-shell-") as output:
        try:
            ending = await _run(given, output, context)
        except NotStarted as error:
            raise ToolError(str(error)) from None
        except asyncio.CancelledError:
            # Whoever must decide about the call will want to know how far it got.
            context.transcribe("tool result", f"{abridge(_read(output), scope)}[It was cut off.]")
            raise
        return f"{abridge(await in_thread(partial(_read, output)), scope)}[{ending}]"


async def _run(given: Shell, output: IO[bytes], context: Context) -> str:
    mark = reaper.new_mark()
    argv = ["/bin/sh", "-c", _WRAPPER, _SHELL, mark, output.name, given.command]
    older = await in_thread(psutil.pids)
    running = asyncio.create_task(
        run_program(argv, context, environment=context.environment(), stdin=None, transcribe=False)
    )
    clock = asyncio.get_running_loop().time
    deadline, size = clock() + given.timeout, 0
    try:
        while not (await asyncio.wait([running], timeout=_LOOK_SECONDS))[0]:
            before, size = size, os.fstat(output.fileno()).st_size
            if size > before:
                context.progress()
            if size > MOST_BYTES:
                return f"It was killed, since it printed over {MOST_BYTES // 2**20} MB."
            if clock() > deadline:
                return f"It was killed at its timeout of {given.timeout:g} s."
        return f"Exit code {running.result().exit_code}."
    finally:
        running.cancel()
        await asyncio.wait([running])
        await in_thread(partial(_end_daemons, mark, older))


def _end_daemons(mark: str, older: list[int]) -> None:
    """They have left the command's process group. A look at every process would cost more than most commands."""
    for pid in set(psutil.pids()).difference(older):
        with suppress(psutil.Error, OSError):
            if psutil.Process(pid).environ().get(reaper.VARIABLE) == mark:
                return reaper.end_marked((mark,), [])
    return None


def _read(output: IO[bytes]) -> str:
    descriptor = output.fileno()
    size = os.fstat(descriptor).st_size
    if size <= 2 * _KEPT_BYTES:
        data = os.pread(descriptor, size, 0)
    else:
        head, tail = os.pread(descriptor, _KEPT_BYTES, 0), os.pread(descriptor, _KEPT_BYTES, size - _KEPT_BYTES)
        # The cuts may have fallen inside a key, which couldn't be recognised by its half.
        head, tail = head[: len(head.rstrip(_KEY_BYTES)) or None], tail.lstrip(_KEY_BYTES) or tail
        data = b"%b\n[%d bytes were not kept.]\n%b" % (head, size - len(head) - len(tail), tail)
    text = data.decode(errors="replace")
    return f"{text}\n" if text and not text.endswith("\n") else text
