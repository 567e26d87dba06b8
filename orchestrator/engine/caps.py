"""Ends a run at its caps, and says how to go on."""

import asyncio
from collections.abc import Sequence

from evidence.documents import Caps
from evidence.run_folder import RunFolder
from orchestrator.engine.errors import Halt
from orchestrator.engine.halting import Halting

_NO_ROOM = "What is left can't cover the next request's input and its model's max_output_tokens."
_REACHED = {
    "max_cost": _NO_ROOM,
    "max_tokens": _NO_ROOM,
    "max_failures": "Mend what makes calls fail, or raise the cap.",
}


def flag_of(cap: str) -> str:
    return "--" + cap.replace("_", "-")


def halt_at(cap: str, caps: Caps, run_id: str, needed: float = 0) -> Halt:
    value = getattr(caps, cap)
    message = f"The run reached its cap of {flag_of(cap)} {value:.10g}. {_REACHED.get(cap, '')}".strip()
    advice = f"To go on with a higher cap, reusing every answer: fanfold run --resume {run_id} {flag_of(cap)} "
    return Halt(
        "failed",
        "budget",
        "budget",
        message,
        f"{advice}{2 * (value if needed < 1.5 * value else needed):.10g}",
        spares_admitted=cap == "max_agents",
    )


async def watch_time(halting: Halting, caps: Caps, run_id: str, earlier: Sequence[RunFolder]) -> None:
    """Once the time is up no call starts, and those in flight get a tenth of it more to finish."""
    if caps.max_runtime is not None:
        halt = halt_at("max_runtime", caps, run_id)
        if (left := caps.max_runtime - _seconds_run(earlier)) > 0:
            await asyncio.sleep(left)
        halting.drain(halt)
        await asyncio.sleep(min(max(caps.max_runtime / 10, 2.0), 60.0))
        halting.abort(halt)


def _seconds_run(runs: Sequence[RunFolder]) -> float:
    """An interrupted run counts until the last thing that it wrote."""
    ends = ((run, result.ended_at if (result := run.ending()) else run.journal.stat().st_mtime) for run in runs)
    return sum(max(end - run.launch.started_at, 0.0) for run, end in ends)
