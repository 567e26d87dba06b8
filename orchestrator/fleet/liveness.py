"""`fanfold healthcheck`: whether a service on this host does its work. Each gives the problem, or None."""

import socket

from evidence.errors import BrokerAway
from evidence.project import Project
from evidence.submissions import live_servers
from evidence.workers import list_workers


def server_problem(project: Project) -> str | None:
    is_here = any(server.host == socket.gethostname() for server in live_servers(project))
    return None if is_here else "No server of this project runs on this host."


def worker_problem(project: Project, url: str) -> str | None:
    from workers.cluster.looks import listening_workers

    here = {info.name for info in list_workers(project) if info.alive and info.host == socket.gethostname()}
    try:
        listens = here.intersection(listening_workers(url))
    except BrokerAway as away:
        return f"The broker is away: {away}"
    return None if listens else "No worker on this host both sees the project and listens on the broker."
