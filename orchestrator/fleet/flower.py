"""Flower, on loopback and behind a login."""

import secrets
from collections.abc import Callable
from pathlib import Path

from evidence.errors import Refused
from evidence.project import Project

USER = "fanfold"


def password_file(project: Project) -> Path:
    path = project.secrets / "flower-password"
    return path if path.exists() else project.write_secret(path.name, f"{secrets.token_urlsafe(18)}\n")


def serve_flower(project: Project, broker: str, port: int, on_ready: Callable[[str], None]) -> None:
    from flower.app import Flower
    from flower.options import default_options as options
    from flower.urls import settings

    from workers.cluster.app import make_app

    options.address, options.port = "127.0.0.1", port
    options.basic_auth = [f"{USER}:{password_file(project).read_text().strip()}"]
    options.tasks_columns = "name,uuid,state,args,result,received,runtime,worker,exception"
    flower = Flower(capp=make_app(broker, project.id), options=options, **settings)
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise Refused(
            "port-taken", f"Can't listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None
    on_ready(f"http://127.0.0.1:{port}")
    try:
        flower.start()
    finally:
        flower.stop()
