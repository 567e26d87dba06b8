"""Makes a set of stored runs with this version: `python -m tests.recovery.store_runs NAME [RUN ...]`.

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
from tests.support.model_server import ModelServer, Reply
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

# A typed answer, a tool's transcript, requests stored as differences, a saved child, an artifact and a handoff.
WAITING = """
from pydantic import BaseModel

class Grade(BaseModel):
    score: int

grade = await run.agent("grade", label="grade", output=Grade)
found = await run.agent("look", label="look", tools="read")
context = " ".join(f"rule-{number}" for number in range(200))
ask = lambda item: run.agent(f"{context} {item}", label="long", model="echo")
ends = [answer.split()[-1] for answer in await run.pipeline(run.items(), ask)]
plan = await run.invoke_workflow("child.py", key="planner", input="the plan")
shown = run.publish_artifact("plan.md", plan, primary=True)
decision = await run.await_operator("Go on?", options=["yes", "no"], artifacts=[shown])
return [grade.score, found, ends, run.consume_artifact(shown), decision]
"""


def through(server):
    """A model's address is part of each request, so the stored one is a name, and the server is reached as a proxy."""
    return {"http_proxy": server.origin}


def awaiting_operator(fanfold):
    def script(ask):
        if ask.prompt.startswith("grade"):
            return '{"score": 7}'
        return "three items" if ask.tool_results else Reply(None, tools=[("read_file", {"path": "items.txt"})])

    fanfold.workflow(WAITING)
    fanfold.workflow('return await run.agent(text, label="draft", model="echo")', "child.py", "run, text")
    (fanfold.root / "effect.sh").unlink()
    with closing(ModelServer()) as server:
        server.script, server.url = script, "http://model.invalid/v1"
        fanfold.use(server)
        fanfold(*RUN, "--operator", "--run-name", "kept", code=3, env=through(server))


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
    for make in (completed, failed, interrupted, awaiting_operator):
        if make.__name__ in sys.argv[2:] or not sys.argv[2:]:
            store(make, STORED / sys.argv[1] / make.__name__)
