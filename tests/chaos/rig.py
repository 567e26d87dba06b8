"""A Redis, workers and an orchestrator, and each thing that can go wrong with them."""

import json
import signal
import threading
import time
from collections import Counter

import psutil

from tests.recovery.helpers import on_host
from tests.support.flows import RESUME, RUN
from tests.support.sandbox import Redis, until
from workers.cluster.keys import lanes

WORKERS = 3


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


def in_hand(runs, worker):
    """The executions that a worker has begun and not ended, by its logs."""
    begun = Counter()
    for path in runs.rglob(f"workers/*-{worker.process.pid}-*.ndjson"):
        for record in lines_of(path):
            begun[record["execution"]] += {"started": 1, "finished": -1, "not_run": -1}.get(record["kind"], 0)
    return set(+begun)


class Rig:
    """`longest` is the most seconds that a freeze or an outage lasts."""

    def __init__(self, sandbox, random, concurrency, longest):
        self._sandbox = sandbox
        self._random = random
        self._longest = longest
        self._slots = concurrency // 2  # so that some calls are queued whenever a worker is missing
        self._thaws = {}
        self.runs = sandbox.root / ".fanfold" / "runs"
        self.cut_off = set()  # executions that a worker had in hand when it was killed or frozen
        self.doubled = 0
        self.redis = Redis(sandbox)
        sandbox.env["FANFOLD_BROKER"] = self.redis.url
        self._workers = [self._start_worker() for _ in range(WORKERS)]
        self._launch(*RUN, "--concurrency", concurrency)

    def kill_worker(self):
        worker = self._pick_worker()
        worker.kill()
        self._note_cut_off(worker)
        self._workers[self._workers.index(worker)] = self._start_worker()

    def freeze_worker(self):
        worker = self._pick_worker()
        worker.signal(signal.SIGSTOP)
        until(lambda: psutil.Process(worker.process.pid).status() == psutil.STATUS_STOPPED)
        self._note_cut_off(worker)
        # Other faults go on in the meantime.
        self._thaws[worker] = threading.Timer(self._a_while(), worker.signal, [signal.SIGCONT])
        self._thaws[worker].start()

    def wipe_redis(self):
        (self.redis.folder / "dump.rdb").unlink(missing_ok=True)
        self.redis.restart()

    def restore_old_snapshot(self):
        self.redis.do("SAVE")
        time.sleep(self._a_while() / 4)
        self.redis.restart()

    def take_redis_away(self):
        self.redis.server.kill()
        time.sleep(self._a_while())
        self.redis.start()

    def freeze_redis(self):
        self._freeze(self.redis.server)

    def double_messages(self):
        """Takes a worker's part for a moment, and puts back three of each message that it got."""
        project_id = self._sandbox.read(".fanfold/project-id").strip()
        queues = [queue for kind in (True, False) for queue in lanes(project_id, ["default"], for_processes=kind)]
        for _ in range(10):
            if not (taken := self.redis.do("BRPOP", *queues, 0.5)):
                return
            self.redis.do("RPUSH", taken[0], *[taken[1]] * 3)
            self.doubled += 1

    def kill_orchestrator(self):
        self.orchestrator.kill()
        self.resume()

    def freeze_orchestrator(self):
        self._freeze(self.orchestrator)

    def displace_orchestrator(self):
        displaced = self.orchestrator
        displaced.signal(signal.SIGSTOP)
        self.resume()
        displaced.signal(signal.SIGCONT)
        displaced.wait(1)

    def resume(self):
        self._launch(*RESUME, "--force")

    def wake_everything(self):
        for worker, thaw in self._thaws.items():
            thaw.cancel()
            worker.signal(signal.SIGCONT)

    def _launch(self, *arguments):
        self.orchestrator = self._sandbox.start(*arguments, env=self._somewhere())
        until(lambda: ", on the cluster" in self.orchestrator.err or not self.orchestrator.alive)

    def _start_worker(self):
        return self._sandbox.worker(self.redis, "--slots", self._slots, env=self._somewhere())

    def _somewhere(self):
        return self._random.choice([None, on_host(self._sandbox, "far")])

    def _pick_worker(self):
        worker = self._random.choice(self._workers)
        if thaw := self._thaws.pop(worker, None):
            thaw.cancel()
            thaw.join()
        return worker

    def _freeze(self, running):
        running.signal(signal.SIGSTOP)
        time.sleep(self._a_while())
        running.signal(signal.SIGCONT)

    def _a_while(self):
        return self._random.uniform(0.2, self._longest)

    def _note_cut_off(self, worker):
        self.cut_off.update(in_hand(self.runs, worker))


FAULTS = (
    Rig.kill_worker,
    Rig.freeze_worker,
    Rig.wipe_redis,
    Rig.restore_old_snapshot,
    Rig.take_redis_away,
    Rig.freeze_redis,
    Rig.double_messages,
    Rig.kill_orchestrator,
    Rig.freeze_orchestrator,
    Rig.displace_orchestrator,
)
