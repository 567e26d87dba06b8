"""The process behind `fanfold up`, started with `PROJECT`. It keeps Redis, the server and the workers running."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from evidence.documents import write_document
from evidence.errors import FanfoldError, Refused
from evidence.project import Project
from evidence.pulse import Pulse
from evidence.submissions import keeper_heartbeat
from orchestrator.fleet import standing
from orchestrator.fleet.local import LocalFleet
from orchestrator.fleet.redis_server import Address
from orchestrator.fleet.standing import Kept, Wish


def _address(project: Project, wish: Wish) -> Address:
    """After a crash, the port and password of before, so that workers and runs elsewhere find it again."""
    with suppress(OSError, ValueError, Refused):
        before = urlsplit(standing.url_file(project).read_text().strip())
        if before.port and before.password and before.password.isalnum():
            return Address(wish.host, wish.port or before.port, before.password).bound()
    return Address(wish.host, wish.port)


def _keep(project: Project) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    pulse = Pulse(keeper_heartbeat(project))
    wish = standing.wish_of(project)
    fleet = LocalFleet(project, wish.workers, wish.slots, wish.process_slots, standing=True)
    try:
        fleet.start(_address(project, wish))
        published = project.write_secret(standing.URL_FILE, f"{fleet.url}\n")
        told: Kept | None = None
        while published.exists():
            with suppress(FanfoldError, OSError):  # a full disk must not take down what still works
                fleet.size = standing.wish_of(project).workers
                fleet.tend()
                if (kept := Kept(fleet.size, fleet.worker_pids)) != told:
                    write_document(standing.kept_file(project), kept)
                    told = kept
            time.sleep(0.1)
    finally:
        standing.url_file(project).unlink(missing_ok=True)
        fleet.stop(standing.DRAIN_SECONDS)
        pulse.stop()


if __name__ == "__main__":
    _keep(Project(Path(sys.argv[1])))
