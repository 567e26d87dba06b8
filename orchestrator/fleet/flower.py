"""Flower: behind a login, on loopback unless told otherwise, and in bounded memory."""

import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evidence.errors import Refused
from evidence.project import Project

USER = "fanfold"
DEFAULT_TASKS = 10_000
_MOST_WORKERS = 1000
_OFFLINE_SECONDS = 600  # each start of a worker has a new name, so the old ones must leave the page
_MOST_WAITING_EVENTS = 5000


def password_file(project: Project) -> Path:
    path = project.secrets / "flower-password"
    if not path.exists() or not path.read_text().strip():
        project.write_secret(path.name, f"{secrets.token_urlsafe(18)}\n")
    return path


def serve_flower(
    project: Project, broker: str, host: str, port: int, most_tasks: int, on_ready: Callable[[str], None]
) -> None:
    from flower.app import Flower
    from flower.options import default_options as options
    from flower.urls import settings
    from flower.views.monitor import Metrics
    from tornado.web import authenticated

    from workers.cluster.app import make_app

    options.address, options.port = host, port
    options.basic_auth = [f"{USER}:{password_file(project).read_text().strip()}"]
    options.tasks_columns = "name,uuid,state,args,result,received,runtime,worker,exception"
    options.max_tasks, options.max_workers, options.purge_offline_workers = most_tasks, _MOST_WORKERS, _OFFLINE_SECONDS
    Metrics.get = authenticated(Metrics.get)  # Flower leaves it open, and it names the workers
    app = make_app(broker, project.id)
    app.conf.broker_transport = None  # ours only fetches calls, and Flower's Broker page wants one that it knows
    flower = Flower(capp=app, options=options, **settings)
    _bound_backlog(flower.events)
    try:
        port = flower.start_http_server()
    except (OSError, UnicodeError) as error:
        problem = getattr(error, "strerror", "it is no host name")
        raise Refused(
            "port-taken", f"Can't listen on {host}, port {port}: {problem}. Change --host or --port."
        ) from None
    on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
    try:
        flower.start()
    finally:
        flower.stop()


def _bound_backlog(events: Any) -> None:
    """Flower queues events without limit, and a fleet can outrun it. Held back, they meet Redis's own limit."""
    room = threading.Semaphore(_MOST_WAITING_EVENTS)

    def take_in(event: dict[str, Any]) -> None:
        room.release()
        events.state.event(event)

    def on_event(event: dict[str, Any]) -> None:
        room.acquire()
        events.io_loop.add_callback(take_in, event)

    events.on_event = on_event
