"""Which workers are there, and what to tell the user when none is."""

import math
from collections.abc import Callable

from evidence.errors import FanfoldError
from evidence.project import Project
from evidence.pulse import DEAD, Watch
from evidence.workers import read_worker
from orchestrator.engine.recovery import SILENCE_SECONDS

_SAY_AFTER_SECONDS = 3.0
_READ_SECONDS = 1.0
_STRANGERS_ONLY_SECONDS = 20.0
_REMEDY = "Start workers in this project's folder, on the shared filesystem: fanfold worker --broker URL --project DIR"


class OnlyStrangers(FanfoldError):
    pass


class Roster:
    def __init__(self, project: Project, run_id: str, say: Callable[[str], None]) -> None:
        self._project = project
        self._run_id = run_id
        self._say = say
        self._read_at = -math.inf
        self._unfit: str | None = None
        self._reasons_said: set[str] = set()
        self._watches: dict[str, Watch] = {}
        self._trouble: str | None = None
        self._trouble_since = 0.0
        self._said = False
        self._ever_served = False
        self.listening: list[str] = []
        self.strangers: list[str] = []  # on the broker, but with no heartbeat in this project

    def silence(self, worker: str, now: float) -> float:
        if worker not in self._watches:
            self._watches[worker] = Watch(self._project.worker_heartbeat(worker))
        return self._watches[worker].silence(now)

    def surveyed(self, on_broker: list[str], now: float) -> None:
        silences = {worker: self.silence(worker, now) for worker in on_broker}
        self.listening = [worker for worker, silence in silences.items() if silence < SILENCE_SECONDS]
        self.strangers = [worker for worker, silence in silences.items() if silence == DEAD]
        if self.listening:
            self._ever_served = True
            if now - self._read_at >= _READ_SECONDS:
                self._read_at, self._unfit = now, self._why_none_is_fit()
            self._note(self._unfit, now)
        elif not self.strangers:
            self._note("No worker is listening. Waiting for one: start it with `fanfold worker` or `fanfold up`.", now)
        else:
            blind = (
                f"The workers on this broker ({', '.join(sorted(self.strangers)[:3])}) can't see this project's files."
            )
            self._note(f"{blind} {_REMEDY}", now)
            if not self._ever_served and now - self._trouble_since > _STRANGERS_ONLY_SECONDS:
                raise OnlyStrangers(f"{blind} {_REMEDY}")

    def _why_none_is_fit(self) -> str | None:
        """If all the workers of some queue turn this run's calls away. If only some do, it says so once."""
        workers = [info for name in sorted(self.listening) if (info := read_worker(self._project, name))]
        served = {queue for info in workers if self._run_id not in info.turns_away for queue in info.queues}
        for info in workers:
            if reason := info.turns_away.get(self._run_id):
                if not served.issuperset(info.queues):
                    return f"No worker can take some of this run's calls. Waiting for one. Worker {info.name}: {reason}"
                if reason not in self._reasons_said:
                    self._reasons_said.add(reason)
                    self._say(f"Worker {info.name} leaves calls of this run to others. {reason}")
        return None

    def broker_away(self, reason: str, now: float) -> None:
        self.listening = []
        self._note(f"The broker is away. Calls in flight go on, and the rest wait for it. ({reason})", now)

    @property
    def trouble(self) -> str | None:
        return self._trouble if self._said else None

    def _note(self, trouble: str | None, now: float) -> None:
        if trouble != self._trouble:
            if trouble is None and self._said:
                self._say("Workers are listening. The run goes on.")
            self._trouble, self._trouble_since, self._said = trouble, now, False
        elif trouble and not self._said and now - self._trouble_since >= _SAY_AFTER_SECONDS:
            self._said = True
            self._say(trouble)
