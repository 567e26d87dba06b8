"""Starts a detached run from a process of its own, so that no workflow's code executes in a server."""

import os
import subprocess
import sys
from typing import Any

import msgspec

from evidence.errors import FanfoldError, Refused
from evidence.project import Project


def start(project: Project, target: str | None, options: dict[str, Any]) -> str:
    """Returns the run's id."""
    order = msgspec.json.encode((target, {**options, "project": str(project.root)}))
    done = subprocess.run([sys.executable, "-P", "-m", __name__], input=order, stdout=subprocess.PIPE, cwd=project.root)
    if not done.stdout:
        raise Refused("detach-failed", f"Loading the workflow ended its process, with exit code {done.returncode}.")
    run_id, code, message = msgspec.json.decode(done.stdout)
    if run_id is None:
        raise Refused(code, message)
    return str(run_id)


def _main() -> None:
    from orchestrator.launch.detaching import detach

    target, options = msgspec.json.decode(sys.stdin.buffer.read())
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # for whatever the workflow's file prints
        try:
            reply.write(msgspec.json.encode((detach(target, **options).id, None, None)))
        except FanfoldError as error:
            reply.write(msgspec.json.encode((None, error.code, str(error))))


if __name__ == "__main__":
    _main()
