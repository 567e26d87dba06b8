"""`prune`. Its runs are made in this process, on the echo model."""

import json
import subprocess

from evidence.project import Project
from orchestrator.launch import launch
from tests.fleet.support import GATE
from tests.support.sandbox import until


def make(fanfold, body, **options):
    flow = fanfold.workflow(body, parameters="run, text: str")
    return launch(flow, project=fanfold.root, model="echo", **{"input": "", **options})


def left(fanfold):
    return {run.first.id for run in Project(fanfold.root).runs()}


def answering(fanfold, answer, *arguments):
    asking = fanfold.start("prune", *arguments, stdin=subprocess.PIPE)
    asking.process.communicate(answer)
    return asking.wait(0).out


def test_it_shows_asks_and_keeps_whatever_is_live_waiting_unconfirmed_or_needed(fanfold):
    published = make(fanfold, 'return run.publish_artifact("plan.md", "the plan")')
    done = make(fanfold, 'return await run.agent("hi", label="say")')
    launch(resume=done.run_id, project=fanfold.root)
    named = make(fanfold, "return 1", run_name="mine")
    failed = make(fanfold, "raise ValueError")
    waiting = make(fanfold, 'return await run.await_operator("?")', input=json.dumps(published.result), operator=True)
    cut_off = 'await run.command(["sh", "-c", "kill -s KILL $PPID"], label="send")'
    fanfold("run", fanfold.workflow(cut_off, "cut.py"), code=-9)
    unconfirmed = Project(fanfold.root).find_run("last").id
    running = fanfold.start("run", fanfold.workflow(GATE, "live.py"), "--run-name", "theirs")
    until(lambda: (fanfold.root / "reached").exists())
    everything = left(fanfold)

    shown = answering(fanfold, b"n\n")
    assert {line.split()[1] for line in shown.splitlines() if line.startswith("Delete")} == {done.run_id, named.run_id}
    assert f"run {waiting.run_id} refers to it" in shown
    assert "--yes" in fanfold("prune", code=2).err
    assert "DAYS" in fanfold("prune", "--older-than", "nan", code=2).err.upper()
    fanfold("prune", "--unfinished", "--older-than", "1", "--yes")
    fanfold("prune", "--unfinished", "--dry-run", "--yes")
    assert "unconfirmed" in fanfold("prune", unconfirmed, waiting.run_id, published.run_id, "--yes").out
    assert left(fanfold) == everything

    answering(fanfold, b"y\n")
    assert everything - left(fanfold) == {done.run_id, named.run_id}
    fanfold("prune", "--unfinished", "--yes")
    assert everything - left(fanfold) == {done.run_id, named.run_id, failed.run_id}
    assert not list(fanfold.root.rglob(f"*{done.run_id}*"))
    assert (fanfold.root / ".fanfold/workspaces/mine").is_dir()
    fanfold.write("go", "")
    running.wait(0)


def test_a_worktree_goes_only_once_its_work_is_merged(fanfold):
    def git(*words, cwd=fanfold.root):
        identity = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
        return subprocess.run(["git", *identity, *words], cwd=cwd, check=True, capture_output=True, text=True).stdout

    git("init", "--quiet")
    git("commit", "--allow-empty", "--message", "Base")
    body = """
    tree = await run.worktree("edit", "HEAD")
    await run.command(["touch", "new"], label="edit", worktree=tree)
    return [str(tree.path), tree.branch]
    """
    path, branch = make(fanfold, body).result
    assert "unmerged work" in fanfold("prune", "--yes").out
    git("add", "new", cwd=fanfold.root / path)
    git("commit", "--message", "Work", cwd=fanfold.root / path)
    assert "unmerged work" in fanfold("prune", "--yes").out
    git("merge", branch)
    fanfold("prune", "--yes")
    assert (left(fanfold), (fanfold.root / path).exists(), len(git("worktree", "list").splitlines())) == (
        set(),
        False,
        1,
    )


def test_an_artifact_that_a_checkpoint_refers_to_stays(fanfold):
    fanfold.workflow('return run.publish_artifact("a.md", "text")', "child.py")
    fanfold.workflow('return run.consume_artifact(await run.invoke_workflow("child.py", key="k"))')
    fanfold("run", "flow.py", "--run-name", "w")
    fanfold("prune", "--yes")
    assert fanfold("run", "flow.py", "--run-name", "w").out == "text\n"
