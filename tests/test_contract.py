"""The names that programs and scripts rest on: commands, options, and the files of a run."""

import json
import re

import click
import pytest

from orchestrator import launch
from orchestrator.cli.main import fanfold as command_line
from orchestrator.launch.options import LaunchOptions
from orchestrator.launch.preparation import prepare
from tests.agents.scripts import git
from tests.support.flows import RESUME
from tests.support.model_server import Reply

COMMANDS = """
    run map status result logs calls export stop continue reconcile verify prune list info new check graph skills mcp
    up scale down flower serve dashboard doctor worker
"""


def parameters(name):
    command = command_line.get_command(click.Context(command_line), name)
    return {parameter.name for parameter in command.params}


def test_every_command_takes_a_project():
    assert [name for name in COMMANDS.split() if "project" not in parameters(name)] == []


def test_map_and_launch_take_the_options_of_run():
    of_run = parameters("run") - {"target"}
    assert of_run - parameters("map") == {"input_json", "expect_sha256"}
    assert of_run - LaunchOptions.__annotations__.keys() == {"as_json", "detach", "dry_run"}


@pytest.mark.parametrize(("flag", "cause"), [("--max-turns", "turn-limit"), ("--max-tool-calls", "tool-call-limit")])
def test_a_runs_limit_holds_each_agent_and_is_restored(fanfold, server, flag, cause):
    server.script = lambda _: Reply(tools=[("list_files", {})])
    fanfold.workflow('return (await run.try_agent("hi", label="x", tools="read")).cause')
    assert fanfold("run", "flow.py", flag, 2).out == f"{cause}\n"
    assert launch(resume="last", project=fanfold.root).result == cause
    assert server.total <= 6


def test_concurrency_comes_from_the_flag_then_the_variable_then_the_project(fanfold, monkeypatch):
    def concurrency(**options):
        return prepare("live-smoke", {"project": fanfold.root, "model": "echo", **options}, dry_run=True).concurrency

    assert concurrency() == 32
    fanfold.write("fanfold.toml", "concurrency = 3")
    assert concurrency() == 3
    monkeypatch.setenv("FANFOLD_CONCURRENCY", "2")
    assert (concurrency(), concurrency(concurrency=1)) == (2, 1)


def test_a_worktree_starts_from_its_ref(fanfold):
    fanfold.workflow("""
        tree = await run.worktree("old", "HEAD~1")
        return (await run.command(["git", "log", "--format=%s"], label="log", worktree=tree)).stdout
    """)
    git(fanfold.root, "init")
    for subject in ("first", "second"):
        git(fanfold.root, "-c", "user.name=T", "-c", "user.email=t@localhost", "commit", "--allow-empty", "-m", subject)
    assert launch(fanfold.root / "flow.py", project=fanfold.root).result == "first\n"


def test_check_takes_a_profile(fanfold):
    fanfold.workflow("return run.random() + len(text)", parameters="run, text: str")
    fanfold("check", "flow.py")
    assert "opaque-value" in fanfold("check", "flow.py", "--profile", "standard", code=1).out


def test_the_files_of_a_lineage(fanfold):
    fanfold.workflow('return "of the child"', "child.py")
    fanfold.workflow("""
        await run.parallel([run.agent("hi", label="x", title="A call's title")], title="A group's title")
        run.publish_artifact("notes.md", "text")
        return await run.invoke_workflow("child.py", key="k")
    """)
    first = fanfold("run", "flow.py", "--model", "echo", "--run-name", "nightly").run_id
    second = fanfold(*RESUME).run_id
    run = f"runs/{first}"
    of_each_run = "outputs/workflow-result.md runtime/launch.json runtime/journal.ndjson runtime/result.json"
    expected = [
        *("project-id", "workspaces/nightly", "workflow-state/v1/*/lease.json", "workflow-state/v1/*/checkpoints/*"),
        *(f"{run}/{name}" for name in ("README.md", "outputs/notes.md", "runtime/workers/*.ndjson")),
        *(f"{run}/runtime/{name}" for name in ("requests.ndjson", "replay.ndjson", "source/flow.py", "artifacts/*")),
        *(
            f"{run}/{below}{name}"
            for below in ("", f"attempts/{second}/", "children/*/")
            for name in of_each_run.split()
        ),
    ]
    home = fanfold.root / ".fanfold"
    assert [pattern for pattern in expected if not any(home.glob(pattern))] == []
    assert re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", first)
    journal = (home / run / "runtime" / "journal.ndjson").read_text()
    assert ("A call's title" in journal, "A group's title" in journal) == (True, True)
    replay = json.loads((home / run / "attempts" / second / "runtime" / "result.json").read_text())["replay"]
    assert (replay["replayed_calls"], replay["fresh_calls"], replay["diverged_at"]) == (1, 0, None)


def test_continue_refuses_in_json_as_run_does(fanfold):
    assert fanfold("continue", "last", "--json", code=2).json["event"] == "workflow_rejected"


def test_a_workflow_shows_its_source_and_its_graph_as_mermaid(fanfold):
    assert "async def reflection(" in fanfold("info", "reflection", "--source").out
    assert fanfold("graph", "reflection", "--mermaid").out.startswith("flowchart")
