"""`run --detach` with no server."""

import json
import subprocess

import pytest

from evidence.errors import Refused
from evidence.project import Project
from evidence.workers import list_workers
from orchestrator.launch.detaching import detach
from tests.support.sandbox import KEY, until

GATED = """
async def work(row):
    await run.command(["sh", "-c", "until [ -e go ]; do sleep 0.05; done"], label="gate", idempotent=True)
    return await run.agent(row["text"], label="work")
return [await run.pipeline(run.items(), work), await run.await_operator("Fine?")]
"""


def test_a_detached_run_outlives_its_submitter_and_stores_no_secret(fanfold, broker):
    fanfold.workflow(GATED, name="sub/flow.py")
    started = fanfold.worker(broker, "--slots", "7", "--process-slots", "3")
    options = ("--items", "-", "--items-format", "csv", "--key", "id", "--model", "echo", "--broker", broker.url)
    submitter = fanfold.start(
        "run", "flow.py", *options, "--detach", "--json", cwd=fanfold.root / "sub", stdin=subprocess.PIPE
    )
    submitter.process.communicate(b"id,text\n1,one\n2,two\n")
    [start] = map(json.loads, submitter.wait(0).out.splitlines())
    assert (start["event"], fanfold.status(start["run_id"])["status"]) == ("workflow_start", "running")

    project = Project(fanfold.root)
    [worker] = until(lambda: [worker for worker in list_workers(project) if worker.in_flight == 2])
    assert (worker.slots, worker.process_slots, worker.processes_in_flight, worker.alive) == (7, 3, 2, True)
    assert {process.pid for process in fanfold.find(f"{broker.password}@")} <= {started.process.pid}
    assert "is held by run" in fanfold("run", "--resume", "last", "--detach", code=2).err

    fanfold.write("go", "")
    fanfold("result", start["run_id"], "--wait", code=3)
    assert fanfold("continue", "--answer", "yes", "--embedded").json == [["one", "two"], "yes"]
    assert not [secret for secret in (KEY, broker.password) if secret.encode() in fanfold.evidence()]
    until(lambda: not fanfold.find("launch.detached"))


def test_python_detaches_too_and_bad_input_is_refused_to_the_caller(fanfold):
    flow = fanfold.workflow('return await run.agent(text, label="say")', parameters="run, text: str")
    run = detach(flow, project=fanfold.root, input="hello", model="echo", run_name="mine")
    assert (until(run.result).result, run.launch.workspace) == ("hello", ".fanfold/workspaces/mine")

    dying = fanfold.write("dying.py", f"import os, sys\nif 'detached' in sys.argv[0]: os._exit(9)\n{flow.read_text()}")
    for target, options, code in [
        (flow, {"model": "nonesuch"}, "unknown-model"),
        (flow, {"model": "echo", "embedded": True, "broker": "redis://127.0.0.1:1/0"}, "bad-option"),
        (dying, {"model": "echo"}, "detach-failed"),
    ]:
        with pytest.raises(Refused) as refusal:
            detach(target, project=fanfold.root, input="hello", **options)
        assert refusal.value.code == code
    assert len(Project(fanfold.root).runs()) == 1
