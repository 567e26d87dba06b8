"""One run under seeded faults. The model server's counts and a file of effects are the judges.

The seed fixes the faults, their order, their victims and how long they last. Where each one lands within a call is up
to the machine.
"""

import asyncio
import time
from collections import Counter
from contextlib import closing
from random import Random

from tests.chaos.rig import FAULTS, Rig, lines_of
from tests.recovery.helpers import accounts, effects
from tests.support.flows import answers
from tests.support.model_server import ModelServer
from tests.support.sandbox import until

_HANG_SECONDS = 150

# Twelve items make 25 calls: two answers for each, and one effect.
WORKFLOW = """
async def handle(item):
    first = await run.agent(item, label="first")
    if int(item.partition("-")[2]) % 12 == 0:
        await run.command(["sh", "-c", f"sleep 0.1; echo {item} >> effects; sleep 0.1"], label="send")
    return await run.agent(first, label="second")

return await run.pipeline(run.items(), handle)
"""


def trial(sandbox, seed, calls, faults, *, concurrency=64, longest=14.0, say=lambda _: None):
    """Raises AssertionError if a guarantee is broken. Returns the run's figures."""
    random = Random(seed)
    plan = [FAULTS[number % len(FAULTS)] for number in range(faults)]
    random.shuffle(plan)
    sandbox.workflow(WORKFLOW)
    items = sandbox.items(calls * 12 // 25)
    began = time.monotonic()
    with closing(ModelServer()) as server:
        sandbox.use(server)
        pace = _Pace(server, spacing=2 * len(items) // (faults + 2))
        rig = Rig(sandbox, random, concurrency, longest)
        try:
            for number, fault in enumerate(plan, 1):
                pace.await_turn(number, rig)
                say(f"{time.monotonic() - began:6.1f} s, {server.total:6,} requests: {number}. {fault.__name__}")
                fault(rig)
        finally:
            rig.wake_everything()
        pace.let_all_through()
        result, reconciled = _finish(sandbox, rig)

    assert result == answers(answers(items)), "an answer is lost or out of order"
    assert effects(sandbox) == Counter(items[::12]), "an effect is lost or repeated"
    excused = _prompts_of(rig, rig.cut_off)
    repeated = {prompt: count for prompt, count in server.counts.items() if count > 1 + excused[prompt]}
    assert not repeated, f"asked for again, though no worker was killed or frozen before it had the answer: {repeated}"
    ended = accounts(sandbox)
    assert "open" not in ended, "a call is not accounted for"
    return {
        "Calls": 2 * len(items) + len(items[::12]),
        "Faults": faults,
        "Seconds": round(time.monotonic() - began),
        "Model calls on killed or frozen workers": excused.total(),
        "Requests repeated at the server": server.repeats,
        "Messages doubled": rig.doubled,
        "Executions abandoned": ended.get("abandoned", 0),
        "Effects, each once": len(items[::12]),
        "Effects that needed reconciling": reconciled,
    }


class _Pace:
    """Spreads the faults over the run: the server holds its answers while the next fault is overdue."""

    def __init__(self, server, spacing):
        self._server = server
        self._spacing = spacing
        self._allowed = 2 * spacing
        server.script = self._answer

    def await_turn(self, number, rig):
        self._allowed = (number + 1) * self._spacing
        due = number * self._spacing
        until(lambda: len(self._server.counts) >= due or not rig.orchestrator.alive, _HANG_SECONDS)
        assert rig.orchestrator.alive, f"the run ended early:\n{rig.orchestrator.err}"

    def let_all_through(self):
        self._allowed = float("inf")

    async def _answer(self, ask):
        number = len(self._server.counts)
        await asyncio.sleep(Random(ask.prompt).uniform(0, 0.2))
        while number > self._allowed:
            await asyncio.sleep(0.05)


def _finish(sandbox, rig):
    """Does what a person would: looks whether each unconfirmed effect happened, says so, and resumes."""
    done = rig.orchestrator.wait(seconds=_HANG_SECONDS)
    if done.code == 0:
        return done.json, 0
    until(lambda: not sandbox.find(">> effects"))
    status = sandbox.status()
    causes = {group["cause"] for group in status["failures"]}
    assert causes and causes <= {"unconfirmed", "worker-lost"}, done.err
    for call in status["unconfirmed"]:
        happened = effects(sandbox)[call["name"].partition(":")[2]]
        sandbox("reconcile", "last", call["call"], *(["--answer", ""] if happened else ["--retry"]))
    rig.resume()
    return rig.orchestrator.wait(0, _HANG_SECONDS).json, len(status["unconfirmed"])


def _prompts_of(rig, executions):
    requests = (request for path in rig.runs.rglob("requests.ndjson") for request in lines_of(path))
    return Counter(r["work"]["prompt"] for r in requests if r["execution"] in executions and "prompt" in r["work"])
