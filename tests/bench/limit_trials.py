"""Three workers against a rate limit that the run is not told of, judged by the server's own ledger."""

import math
import time
from contextlib import closing

from tests.bench.meter import Sample
from tests.bench.workload import Trial
from tests.support.flows import FAN_OUT, RUN, answers
from tests.support.model_server import ModelServer, Reply
from tests.support.sandbox import Sandbox

RATE = 50
ACCEPTED, SENT = "Requests accepted", "Requests sent"


class Bucket:
    """Holds a second's worth, and says in whole seconds when to come back."""

    def __init__(self) -> None:
        self._level, self._at = float(RATE), time.monotonic()

    def __call__(self, ask):
        self._level, self._at = min(RATE, self._level + (ask.at - self._at) * RATE), ask.at
        if self._level < 1:
            return Reply("slow down", status=429, headers={"Retry-After": str(math.ceil((1 - self._level) / RATE))})
        self._level -= 1
        return Reply(f"re: {ask.prompt}", delay=0.1)


def unannounced_limit(calls: int) -> Trial:
    def trial(sandbox: Sandbox) -> dict[str, Sample]:
        with closing(ModelServer()) as server:
            server.script = Bucket()
            sandbox.use(server)
            items = sandbox.items(calls)
            sandbox.workflow(FAN_OUT)
            assert sandbox(*RUN, "--workers", "3", "--concurrency", "64").json == answers(items)
            seconds = server.asks[-1].at - server.asks[0].at
            return {ACCEPTED: Sample(server.answered, seconds), SENT: Sample(server.total, seconds)}

    return trial
