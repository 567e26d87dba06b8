"""What the recovery tests share: commands with visible effects, looks at a live run, and a second host."""

import json
import subprocess
from collections import Counter
from functools import cache

import pytest

from tests.support.model_server import Reply

# Appends its argument to `effects`. If there is a file `hold-ARGUMENT`, it then lingers until that is removed.
EFFECT = """
    echo "$1" >> effects
    echo "did $1"
    while [ -e "hold-$1" ]; do sleep 0.05; done
"""

SEND = 'send = lambda text, label="send", **more: run.command(["sh", "effect.sh", text], label=label, **more)\n'


def with_effects(fanfold, body):
    """Writes a workflow that can use `send(text)`."""
    fanfold.write("effect.sh", EFFECT)
    lines = body.strip("\n").splitlines()
    indent = len(lines[0]) - len(lines[0].lstrip())
    fanfold.workflow(SEND + "\n".join(line[indent:] for line in lines))


def effects(fanfold):
    return Counter(fanfold.read("effects").splitlines())


def once(*names):
    return Counter(names)


def hold(fanfold, *names):
    for name in names:
        fanfold.write(f"hold-{name}", "")


def let_go(fanfold):
    for path in fanfold.root.glob("hold-*"):
        path.unlink()


def reject(server, *prompts):
    """The server refuses each of these the first time, in a way that isn't retried."""
    server.script = lambda ask: Reply("no", status=400) if ask.prompt in prompts and ask.attempt == 1 else None


def records(fanfold, pattern, kind):
    """From the logs of every run, some of which may be growing."""
    paths = (fanfold.root / ".fanfold" / "runs").rglob(pattern)
    lines = (json.loads(line) for path in paths for line in path.read_bytes().split(b"\n")[:-1])
    return [line for line in lines if line.get("kind") == kind]


def settled(fanfold):
    """How many outcomes orchestrators have recorded."""
    return len(records(fanfold, "replay.ndjson", "settled"))


def reported(fanfold, kind="finished"):
    """How many records of this kind workers have written."""
    return len(records(fanfold, "workers/*.ndjson", kind))


def queued(broker):
    """Each waiting message, with its queue."""
    queues = broker.do("KEYS", "fanfold.*")
    return [(queue, message) for queue in queues for message in broker.do("LRANGE", queue, 0, -1)]


def accounts(fanfold):
    """How the lineage's executions ended. Fails unless its evidence is whole."""
    return fanfold("verify", "last", "--json").json["executions"]


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def on_host(fanfold, name):
    """The environment of a process that has another host name, and shares no kernel, so no locks, with the rest."""
    folder = fanfold.scratch / f"host-{name}"
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        f"import socket, evidence.pulse\nsocket.gethostname = evidence.pulse._kernel = lambda: {name!r}\n"
    )
    return {"PYTHONPATH": str(folder)}


@cache
def _succeeds(command):
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def unshare(*flags, trial=("true",)):
    """The start of a command that runs in namespaces of its own. Skips the test where the system allows none."""
    command = ("unshare", "--map-root-user", *flags)
    if not _succeeds((*command, *trial)):
        pytest.skip("this system gives users no namespaces")
    return command
