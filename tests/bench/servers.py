"""The peers' servers: on loopback, with their data in the trial's project, and syncing every commit."""

import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

from tests.bench.project import PEERS_PYTHON, Project
from tests.support.sandbox import Running, free_port, until

_HOST = "127.0.0.1"
_TEMPORAL_SETTINGS = {
    "frontend.enableServerVersionCheck": "false",
    "system.enableActivityEagerExecution": "true",
    "history.transferProcessorMaxPollRPS": 1000,  # the default of 20 would pace a chain
    # No limit on rates may hold it back.
    **dict.fromkeys(("frontend.rps", "frontend.namespaceRPS", "history.rps", "matching.rps"), 100_000),
    **dict.fromkeys((f"{part}.persistenceMaxQPS" for part in ("frontend", "history", "matching")), 100_000),
}


def wait_for(server: Running, ready: Callable[[], object]) -> None:
    until(lambda: not server.alive or ready())
    assert server.alive, f"it exited:\n{server.out[-1000:]}{server.err[-2000:]}"


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _program(name: str, package: str, path: str | None = None) -> Path:
    if found := shutil.which(name, path=path):
        return Path(found).resolve()
    remedy = f"micromamba create -p DIR -c conda-forge {package}"
    raise FileNotFoundError(f"`{name}` isn't on PATH. Install it, as with `{remedy}`, and put DIR/bin on PATH.")


def temporal(project: Project) -> str:
    """Gives its address."""
    port = free_port()
    command = [_program("temporal", "temporalio-cli"), "--disable-config-file", "server", "start-dev", "--headless"]
    command += ["--ip", _HOST, "--port", port, "--log-level", "error", "--db-filename", "temporal.sqlite"]
    command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"]
    command += [f"--dynamic-config-value={name}={value}" for name, value in _TEMPORAL_SETTINGS.items()]
    server = Running(project, command)
    wait_for(server, lambda: "Server:" in server.out)
    return f"{_HOST}:{port}"


def _postgres_programs() -> Path:
    folders = [os.environ["PATH"]]
    if shutil.which("pg_config"):  # Debian keeps the server off PATH
        folders.append(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    return _program("postgres", "postgresql", os.pathsep.join(folders)).parent


def postgres(project: Project) -> str:
    """Gives its URL."""
    programs, port, data = _postgres_programs(), free_port(), project.root / "postgres"
    data.mkdir()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    if user:
        project.root.parent.chmod(0o711)
        shutil.chown(data, user)
    create = [programs / "initdb", data, "--username=peer", "--auth=trust", "--encoding=UTF8", "--no-sync"]
    Running(project, create, user=user).wait(0)
    server = Running(project, [programs / "postgres", "-D", data, "-h", _HOST, "-p", port, "-k", ""], user=user)
    # Killed outright, it would leave its shared memory behind.
    project.before_closing.callback(server.wait)
    project.before_closing.callback(server.signal, signal.SIGQUIT)
    wait_for(server, lambda: "ready to accept connections" in server.err)
    return f"postgresql://peer@{_HOST}:{port}/peer"


def prefect(project: Project) -> None:
    """Clients find it through the project's environment."""
    port = free_port()
    project.env["PREFECT_API_URL"] = f"http://{_HOST}:{port}/api"
    project.env |= {"PREFECT_LOGGING_LEVEL": "WARNING", "PREFECT_LOGGING_TO_API_ENABLED": "false"}
    command = [PEERS_PYTHON, "-m", "prefect", "server", "start", "--host", _HOST, "--port", port]
    wait_for(Running(project, [*command, "--analytics-off", "--no-ui"]), lambda: _listening(port))
