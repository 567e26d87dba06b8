"""A server, its workers and a dashboard under a steady mix of runs and seeded faults.

The server, one worker, the dashboard and one run are never killed, so that a leak in them can show.
"""

import itertools
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from random import Random
from urllib.parse import urlsplit

import psutil

from evidence.project import Project
from evidence.queries.transcripts import find_requests
from tests.chaos.rig import in_hand
from tests.soak.gauges import Gauges
from tests.soak.runs import KINDS, User, script, write_workflows
from tests.support.model_server import ModelServer
from tests.support.sandbox import Redis, until
from tests.web.support import Dashboard

_SECONDS_BETWEEN_RUNS = 8
_RUNS_BETWEEN_FAULTS = 4


class Fleet:
    def __init__(self, sandbox, random):
        self._sandbox = sandbox
        self._random = random
        self.cut_off = set()  # executions that a worker had in hand when it was killed
        self.interrupted = Counter()  # by the tag of a run
        self.redis = Redis(sandbox)
        sandbox.env["FANFOLD_BROKER"] = self.redis.url
        self.serve = sandbox.start("serve")
        self.lasting_worker = sandbox.worker(self.redis)
        self._mortal_worker = sandbox.worker(self.redis)
        until(lambda: "is ready" in self.serve.err)

    def kill_worker(self, _):
        self._mortal_worker.kill()
        self.cut_off |= in_hand(self._sandbox.root / ".fanfold" / "runs", self._mortal_worker)
        self._mortal_worker = self._sandbox.worker(self.redis)

    def kill_orchestrator(self, user):
        self.interrupted[user.tag] += 1
        for process in self.orchestrators(user):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def kill_redis(self, _):
        self.redis.server.kill()
        time.sleep(self._random.uniform(0.2, 5))
        self.redis.start()

    def orchestrators(self, user):
        return self._sandbox.find(f"{self._sandbox.root} {user.run_id}")


def soak(sandbox, seed, seconds, say):
    """Returns its figures, the gauges' levels, and what went wrong."""
    random = Random(seed)
    write_workflows(sandbox)
    with closing(ModelServer()) as server, ThreadPoolExecutor(32) as users:
        sandbox.use(server)
        server.script = script
        fleet = Fleet(sandbox, random)
        marathon = User(sandbox, server, "marathon")
        marathon.begin_marathon()
        dashboard = Dashboard(sandbox)
        lasting = {
            "serve": fleet.serve.process.pid,
            "A worker": fleet.lasting_worker.process.pid,
            "A long run": fleet.orchestrators(marathon)[0].pid,
            "The dashboard": dashboard.process.process.pid,
        }
        sandbox.forks = True  # cheaper, and what is measured has started as it does for a user
        gauges, began = Gauges(lasting, fleet.redis, urlsplit(server.url).port), time.monotonic()
        runs, faults = {}, Counter()
        for number, kind in enumerate(_shuffled_for_ever(KINDS, random)):
            if (now := time.monotonic() - began) >= seconds:
                break
            user = User(sandbox, server, f"r{number}")
            runs[user] = users.submit(kind, user)
            if number % _RUNS_BETWEEN_FAULTS == 1:
                # A restart of Redis would wipe a leak of keys, so the last Redis lives for half of the soak.
                choices = [fleet.kill_worker, fleet.kill_orchestrator, fleet.kill_redis]
                fault = random.choice(choices if now < 0.45 * seconds else choices[:2])
                until(lambda user=user: user.run_id or runs[user].done())
                time.sleep(random.uniform(0.3, 2))
                say(f"{now:6.0f} s, {server.total:6,} requests: {fault.__name__} during {kind.__name__}")
                fault(user)
                faults[fault.__name__] += 1
            dashboard.get(f"runs/{dashboard.get('runs')['runs']['rows'][0]['run_id']}/calls")
            dashboard.metrics()
            time.sleep(max(0, began + (number + 1) * _SECONDS_BETWEEN_RUNS - time.monotonic()))
        levels = gauges.levels(seconds)
        problems = [f"Run {user.run_id}: {run.exception()!r}" for user, run in runs.items() if run.exception()]
        if lasting["A long run"] not in [process.pid for process in fleet.orchestrators(marathon)]:
            problems.append("The long run ended early.")
        sandbox("stop", marathon.run_id)
        repeats = Counter((ask.prompt, ask.turn) for ask in server.asks)
        repeats.subtract(list(repeats))
        problems += [f"Asked for again with no excuse: {prompt}" for prompt in _unexcused(sandbox, fleet, +repeats)]
    figures = {"Runs": len(runs), "Model requests": server.total, **faults, "Requests repeated": repeats.total()}
    return figures, levels, problems


def _shuffled_for_ever(choices, random):
    return itertools.chain.from_iterable(random.sample(choices, len(choices)) for _ in itertools.count())


def _unexcused(sandbox, fleet, repeats):
    """A killed worker loses the calls in its hands, and a killed orchestrator the conversations that wait for it."""
    lost = (request.work for run in Project(sandbox.root).runs() for request in find_requests(run, fleet.cut_off))
    excuses = Counter(getattr(work, "prompt", None) for work in lost)
    for (prompt, _), count in repeats.items():
        conversation = re.match(r"read-(\w+)", prompt)
        if count > excuses[prompt] + (fleet.interrupted[conversation[1]] if conversation else 0):
            yield prompt
