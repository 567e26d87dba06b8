"""A worker's heartbeat, and what it says about itself for `doctor`, the metrics and runs."""

import threading
from collections.abc import Callable
from contextlib import suppress

from evidence.errors import Unwritable
from evidence.project import Project
from evidence.pulse import BEAT_SECONDS, Pulse
from evidence.workers import WorkerInfo, forget_dead_workers, forget_worker, publish_worker


class Presence:
    def __init__(
        self, project: Project, describe: Callable[[], WorkerInfo], on_fault: Callable[[Unwritable], None]
    ) -> None:
        self._project = project
        self._describe = describe
        self._published = describe()
        self._stopped = threading.Event()
        forget_dead_workers(project)
        self._pulse = Pulse(project.worker_heartbeat(self._published.name), on_fault)
        publish_worker(project, self._published)
        self._thread = threading.Thread(target=self._keep_publishing, name="presence", daemon=True)
        self._thread.start()

    def _keep_publishing(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            with suppress(OSError, Unwritable):  # the heartbeat decides whether the disk is lost
                if (info := self._describe()) != self._published:
                    publish_worker(self._project, info)
                    self._published = info

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        forget_worker(self._project, self._published.name)
        self._pulse.stop()
