"""Each packaged workflow, from the installed wheel, on real workers, with a model on real HTTP."""

import json
import sys
import sysconfig

import pytest

from tests.authoring.support import git, make_repository
from tests.authoring.test_patterns import GOOD, GREET, NEEDING_INPUT, UNFINISHED
from tests.support.model_server import Reply, text_of
from tests.support.sandbox import Running, until
from tests.test_install import CHECKOUT, UV, run
from workers.agents.echo import example_of

DRIVER = """
import json, sys
import orchestrator
from orchestrator import launch

assert orchestrator.__file__.startswith(sys.prefix)
ended = {}
for name in sys.argv[2:]:
    items = {"decomposition": ["a", "b"], "migrate": ["old.py"]}.get(name)
    text = {
        "live-smoke": None,
        "fusion": json.dumps({"question": "Why?", "members": ["local", "echo"], "judge": "local"}),
        "migrate": json.dumps({"task": "Modernise it", "check": "test -s {path}"}),
    }.get(name, "the task")
    result = launch(name, input=text, items=items, broker=sys.argv[1], operator=True)
    if result.questions:
        result = launch(resume=result.run_id, answers={result.questions[0].id: "approve"}, broker=sys.argv[1])
    ended[name] = [result.error, result.result]
print(json.dumps(ended))
"""


def agreeable(ask):
    """Takes the first option of every verdict, which is the good one."""
    instructions = text_of(ask.body["messages"][0])
    if ask.prompt.startswith("Implement this stage") and ask.turn == 1:
        return Reply(None, tools=[("write_file", {"path": "new.py", "content": "made = True\n"})])
    if "Modernise it" in ask.prompt and ask.turn == 1:
        return Reply(None, tools=[("write_file", {"path": "old.py", "content": "modern = True\n"})])
    if ask.prompt.startswith("Write the smallest workflow"):
        return GOOD
    if ask.prompt.startswith("List the parts of the design"):
        return json.dumps({"remaining": ["greet"] * (UNFINISHED in ask.prompt)})
    if ask.prompt.startswith("Add this part"):
        return json.dumps(GREET)
    if "JSON Schema: " in instructions:
        schema, _ = json.JSONDecoder().raw_decode(instructions.partition("JSON Schema: ")[2])
        return json.dumps(example_of(schema, "fine"))
    return "complete"


@pytest.mark.timeout(400)
def test_each_packaged_workflow_completes(fanfold, server, broker):
    venv = fanfold.scratch / "venv"
    run(UV, "build", "--quiet", "--wheel", "--out-dir", fanfold.scratch / "dist", cwd=CHECKOUT)
    [wheel] = fanfold.scratch.glob("dist/*.whl")
    run(UV, "venv", "--quiet", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--quiet", "--no-deps", "--python", venv, wheel)
    # The libraries come from this environment, where they are compiled already.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    server.script = agreeable
    make_repository(fanfold.root)
    fanfold.write("old.py", "modern = False\n")
    git(fanfold.root, "add", "old.py")
    git(fanfold.root, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "Add a file to migrate")
    worker = Running(fanfold, [venv / "bin" / "fanfold", "worker", "--broker", broker.url])
    until(lambda: "is ready" in worker.err)
    names = [*NEEDING_INPUT.split(), "post-code-review", "decomposition", "live-smoke", "fusion", "migrate"]
    ended = Running(fanfold, [venv / "bin" / "python", "-c", DRIVER, broker.url, *names]).wait(0, 350).json

    assert {name: error for name, (error, _) in ended.items()} == dict.fromkeys(names)
    assert git(fanfold.root, "show", f"{ended['stage-loop'][1]['commit']}:new.py") == "made = True\n"
    assert git(fanfold.root, "show", f"{ended['migrate'][1]['branch']}:old.py") == "modern = True\n"
    assert ended["fusion"][1] == "complete"
    assert fanfold.read(ended["task/plan"][1]["path"]) == GOOD
