"""What the harness and a driver agree on.

A driver warms up, says so, and waits for a line. It then does the job, says so, and waits again, so that neither
its start nor the writing of its answers is measured.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

READY, DONE = b"ready\n", b"done\n"
CONCURRENCY = 500
MODEL_URL, MODEL_CLIENT = "PEER_MODEL_URL", "PEER_MODEL_CLIENT"  # variables; the client is "agent" or "post"
_ITEM_BYTES = 200
_WARM_UP_HOPS = 50


@dataclass(frozen=True)
class Job:
    shape: str  # a workflow under flows/
    calls: int
    latency: float = 0  # seconds that each call waits
    concurrency: int = CONCURRENCY
    model: str | None = None  # default: echo

    @property
    def warm_up_calls(self) -> int:
        """Enough to reach every worker, which may import or connect on its first call."""
        return min(self.calls, _WARM_UP_HOPS if self.shape == "chain" else CONCURRENCY)


def items(count: int) -> list[str]:
    return [str(number).zfill(_ITEM_BYTES) for number in range(count)]


def given() -> tuple[Job, dict]:
    """The job, and the system's own options."""
    return Job(**json.loads(sys.argv[1])), json.loads(sys.argv[2])


def drive(job: Job, answer_all: Callable[[list[str]], list[str]]) -> None:
    answer_all(items(job.warm_up_calls))
    prompts = items(job.calls)
    _say_and_wait(READY)
    answers = answer_all(prompts)
    _say_and_wait(DONE)
    Path(sys.argv[3]).write_text(json.dumps(answers))


def _say_and_wait(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.flush()
    if not sys.stdin.readline():
        sys.exit("The harness has gone.")
