"""Makes a set of stored runs with this version: `python -m tests.recovery.store_runs NAME`.

Add a set when the evidence gains something. Never remake one that a release wrote: users have runs like it.
"""

import shutil
import socket
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.recovery.helpers import effects, hold, on_host, reported, settled, with_effects
from tests.support.flows import RESUME, RUN
from tests.support.sandbox import Sandbox, until

STORED = Path(__file__).parents[1] / "stored"

# Branches known by content, by key and by index; a choice, drawn values, and both kinds of command.
WORKFLOW = """
stamp = await run.agent(f"{run.now().isoformat()} {run.random()}", label="stamp")

async def handle(item):
    kind = await run.agent(item, label="classify", choice=["bug", "idea"])
    return f"{kind}: {(await send(item)).stdout.strip()}"

handled = await run.pipeline(run.items(), handle)
nested = lambda: run.parallel([run.agent("left", label="side"), run.agent("right", label="side")])
[sides] = await run.parallel([nested], keys=["only"])
if (await run.command(["test", "-e", "ready"], label="check", idempotent=True)).exit_code:
    return {"ok": False}
await send("report", label="report")
return {"stamp": stamp, "handled": handled, "sides": sides}
"""


def failed(fanfold):
    fanfold(*RUN, "--model", "echo", code=1)


def completed(fanfold):
    """A lineage of two runs."""
    failed(fanfold)
    fanfold.write("ready", "")
    fanfold(*RESUME)


def interrupted(fanfold):
    """Of its three effects, one is recorded, one finished after the orchestrator died, and one was cut off."""
    hold(fanfold, "idea-2", "bug-3")
    running = fanfold.start(*RUN, "--model", "echo", "--workers", 1)
    until(lambda: settled(fanfold) == 5 and len(effects(fanfold)) == 3)
    running.kill()
    (fanfold.root / "hold-idea-2").unlink()
    until(lambda: reported(fanfold) == 6)
    fanfold.find("workers.cluster")[0].kill()
    until(lambda: not fanfold.processes())


def store(make, target):
    with tempfile.TemporaryDirectory() as folder, closing(Sandbox(Path(folder).resolve())) as fanfold:
        fanfold.env.update(on_host(fanfold, "stored"))
        with_effects(fanfold, WORKFLOW)
        fanfold.items(["bug-1", "idea-2", "bug-3"])
        make(fanfold)
        passing = ("*.beat", "fleet", "logs", "secrets", ".gitignore", "__pycache__", "effects", "hold-*", "ready")
        shutil.copytree(fanfold.root, target, ignore=shutil.ignore_patterns(*passing))
        for result in target.rglob("result.json"):
            result.write_text(result.read_text().replace(f"{fanfold.root}/", ""))
        for path in filter(Path.is_file, target.rglob("*")):
            text = path.read_text()
            assert not any(own in text for own in (folder, sys.prefix, f'"{socket.gethostname()}')), path


if __name__ == "__main__":
    for make in (completed, failed, interrupted):
        store(make, STORED / sys.argv[1] / make.__name__)
