"""Blocking work, kept off the worker's loop and out of the pool that the loop needs for name look-ups."""

import asyncio
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from workers.tools.tool import ToolError

T = TypeVar("T")

# Long work as a generator, which yields wherever it can pause, and returns its result.
Steps = Generator[None, None, T]

_SLICE_SECONDS = 0.02
_LONGEST_SECONDS = 60.0

_brief = ThreadPoolExecutor(32, "file-tool")
# Few, since each competes with the loop for the interpreter's lock.
_sliced = ThreadPoolExecutor(4, "scan")


async def in_thread(work: Callable[[], T]) -> T:
    """A cancellation waits for the work, so that no write lands after its call has ended."""
    running = asyncio.get_running_loop().run_in_executor(_brief, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise
    except OSError as error:
        raise _explained(error) from None


async def in_slices(steps: Steps[str]) -> str:
    """After each slice it goes to the back of the queue, so a huge tree holds up no other call's tools."""
    loop, spent = asyncio.get_running_loop(), 0.0
    while spent < _LONGEST_SECONDS:
        result, seconds = await loop.run_in_executor(_sliced, _slice, steps)
        if result is not None:
            return result
        spent += seconds
    raise ToolError(f"It was stopped after {_LONGEST_SECONDS:g} s. Give a narrower path.")


def _slice(steps: Steps[str]) -> tuple[str | None, float]:
    began = time.monotonic()
    try:
        next(steps)
        while time.monotonic() - began < _SLICE_SECONDS:
            next(steps)
    except StopIteration as end:
        return end.value, 0.0
    except OSError as error:
        raise _explained(error) from None
    return None, time.monotonic() - began


def _explained(error: OSError) -> ToolError:
    return ToolError(f"{error.strerror or error}.")
