"""Saved children."""

import json
import re

import pytest

from orchestrator import launch
from tests.support.flows import RESUME
from tests.support.model_server import Reply
from tests.support.sandbox import until

CHILD = """
first = await run.agent(f"{text} first", label="first")
await run.command(["sh", "-c", f"echo {text} >> effects"], label="effect")
run.publish_artifact("notes.md", first)
return [await run.agent(f"{text} second", label="second"), run.items()]
"""
SEVEN = 'return [await run.invoke_workflow("child.py", key=f"k{n}", input=f"c{n}", items=[n]) for n in range(7)]'


@pytest.fixture(autouse=True)
def _child(fanfold):
    fanfold.workflow(CHILD, "child.py", "run, text: str")


def test_a_parent_killed_in_its_fourth_child_repeats_nothing(fanfold, server, broker):
    server.hold(lambda ask: ask.prompt == "c3 second")
    fanfold.workflow(SEVEN)
    fanfold.worker(broker)
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: server.counts["c3 second"])
    running.kill()
    server.release()
    assert fanfold(*RESUME, "--broker", broker.url).json == [[f"re: c{n} second", [n]] for n in range(7)]
    assert (server.total, server.repeats, fanfold.read("effects").split()) == (14, 0, [f"c{n}" for n in range(7)])
    fanfold("verify")


def test_a_child_has_its_own_evidence_and_the_readme_links_it(fanfold, server):
    fanfold.workflow('return await run.invoke_workflow("child.py", key="only", input="x")')
    parent = fanfold("run", "flow.py").run_id
    [child] = (fanfold.run_dir() / "children").iterdir()
    assert fanfold.status()["run_id"] == parent
    assert json.loads((child / "runtime" / "result.json").read_text())["result"] == ["re: x second", []]
    assert fanfold.status(child.name)["calls"]["completed"] == 3
    assert "re: x first" in fanfold("calls", child.name, "first").out
    links = re.findall(r"\]\((.*?)\)", (fanfold.run_dir() / "README.md").read_text())
    assert f"children/{child.name}/outputs/notes.md" in links
    assert all((fanfold.run_dir() / link).exists() for link in links)
    workspace = fanfold.root / ".fanfold" / "workspaces" / parent
    [back] = re.findall(r"\]\((.*?)\)", (workspace / ".workflow-runs.md").read_text())
    assert (workspace / back).resolve() == fanfold.run_dir() / "README.md"


def test_a_workspace_skips_a_finished_child_but_never_a_changed_one(fanfold, server):
    parent = 'return await run.invoke_workflow("child.py", key="k", input=text[0], items=[text[1]])'
    fanfold.workflow(parent, parameters="run, text")

    def requests_for(text, *options):
        before = server.total
        assert fanfold("run", "flow.py", "--run-name", "w", *options, "--", text).json == [
            f"re: {text[0]} second",
            [text[1]],
        ]
        return server.total - before

    assert [requests_for(text) for text in ("a1", "a1", "b1", "b2", "b2")] == [2, 0, 2, 2, 0]
    fanfold.workflow(f"{parent}  # edited", parameters="run, text")
    assert requests_for("b2", "--resume", "last") == 0
    assert requests_for("b2") == 2
    fanfold.workflow(f"{CHILD}# edited", "child.py", "run, text: str")
    assert requests_for("b2") == 2


def test_children_share_the_concurrency_and_the_budget(fanfold, server):
    fanfold.workflow('await run.pipeline(range(9), lambda n: run.invoke_workflow("child.py", key=n, input=f"c{n}"))')
    fanfold("run", "flow.py", "--concurrency", "2", "--max-agents", "7", code=1)
    assert (server.total, server.most_in_flight <= 2, fanfold.result()["failure"]["cause"]) == (7, True, "budget")
    fanfold(*RESUME, "--max-agents", "18")
    assert (server.total, len(fanfold.read("effects").split())) == (18, 9)


def test_a_grandchilds_handoff_reaches_the_operator(fanfold):
    fanfold.workflow('return await run.await_operator("Deep?")', "asker.py")
    fanfold.workflow('return await run.invoke_workflow("asker.py", key="inner")', "middle.py")
    fanfold.workflow('return await run.invoke_workflow("middle.py", key="outer")')
    assert "--operator" in fanfold("run", "flow.py", code=1).err
    assert "operator:outer/inner" in fanfold("run", "flow.py", "--operator", code=3).err
    assert fanfold("continue", "--answer", "very").out == "very\n"


def test_a_child_that_returns_a_failure_fails_its_parent(fanfold):
    fanfold.workflow('return {"status": "blocked", "reason": "no access"}', "blocked.py")
    fanfold.workflow('await run.invoke_workflow("blocked.py", key="k")')
    assert "no access" in fanfold("run", "flow.py", code=1).err


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ('await run.agent("hi", label="x"); await run.invoke_workflow("flow.py", key="k")', 2, "cycle"),
        ('await run.invoke_workflow("flow" + ".py"[:], key="k")', 1, "cycle"),
        ('await run.agent("hi", label="x"); await run.invoke_workflow("nothing.py", key="k")', 2, "nothing.py"),
        ('await run.pipeline([*"ab"], lambda t: run.invoke_workflow("child.py", key="k", input=t))', 1, "two saved"),
        ('await run.invoke_workflow("".join(["deep1.py"]), key="k")', 1, "at most 8 deep"),
    ],
)
def test_refused_before_any_model_call(fanfold, server, body, code, words):
    for depth in range(1, 10):
        fanfold.workflow(f'await run.invoke_workflow("deep{depth + 1}.py", key="k")', f"deep{depth}.py")
    fanfold.workflow(body)
    assert (words in fanfold("run", "flow.py", code=code).err, server.total) == (True, 0)


def test_a_child_that_was_cut_short_leaves_no_checkpoint(fanfold, server):
    fanfold.workflow(
        """
        answers = []
        for n in range(4):
            try:
                answers.append(await run.agent(str(n), label="x"))
            except BaseException:
                pass
        return len(answers)
    """,
        "greedy.py",
    )
    fanfold.workflow('return await run.invoke_workflow("greedy.py", key="k")')
    fanfold("run", "flow.py", "--run-name", "w", "--max-agents", "2", code=1)
    assert fanfold("run", "flow.py", "--run-name", "w").json == 4


def test_an_edit_to_a_grandchild_voids_its_parents_checkpoint(fanfold):
    fanfold.workflow('return await run.invoke_workflow("".join(["grand.py"]), key="inner")', "middle.py")
    fanfold.workflow('return await run.invoke_workflow("middle.py", key="outer")')
    for value, skipped in ((1, False), (1, True), (2, False)):
        fanfold.workflow(f"return {value}", "grand.py")
        done = fanfold("run", "flow.py", "--run-name", "w")
        assert (done.json, "outer is skipped" in done.err) == (value, skipped)


def test_items_that_a_child_handles_reach_the_export(fanfold, server):
    fanfold.write("t.csv", "id,body\n1,a\n2,b\n3,c\n")
    fanfold.workflow('await run.pipeline(run.items(), lambda row: run.agent(row["body"], label="x"))', "rows.py")
    fanfold.workflow('await run.invoke_workflow("rows.py", key="k", items=run.items()[:0:-1])')
    fanfold("run", "flow.py", "--items", "t.csv")
    rows = map(json.loads, fanfold("export", "last", "--format", "jsonl").out.splitlines())
    assert [row["answer"] for row in rows] == [None, "re: b", "re: c"]


def test_a_checkpoint_whose_delivered_file_has_gone_skips_nothing(fanfold, server):
    write = Reply(tools=[("write_file", {"path": "made.md", "content": "text"})])
    server.script = lambda ask: "done" if ask.tool_results else write
    fanfold.workflow('await run.agent("write", label="x", tools="write", writes=["made.md"])', "writer.py")
    fanfold.workflow('await run.invoke_workflow("writer.py", key="k")')
    for _ in range(2):
        fanfold("run", "flow.py", "--run-name", "w")
        (fanfold.root / "made.md").unlink()


def test_a_file_that_a_child_gets_as_an_item_is_asked_about_again_once_it_is_edited(fanfold, server):
    fanfold.workflow('await run.pipeline(run.items(), lambda path: run.agent(path, label="x"))', "files.py")
    fanfold.workflow('await run.invoke_workflow("files.py", key="k", items=run.items())')
    fanfold.write("a.md", "same")
    for text, how in (("one", ["flow.py"]), ("two", ["--resume", "last"]), ("three", ["flow.py"])):
        fanfold.write("b.md", text)
        fanfold("run", *how, "--glob", "*.md", "--run-name", "w")
    assert (server.counts["a.md"], server.counts["b.md"]) == (2, 3)


@pytest.mark.parametrize(
    ("file", "use", "is_skipped"),
    [
        ("text.md", 'run.prompt_file("text.md")', True),
        (".agents/agents/kind.md", 'await run.agent("hi", label="x", persona="kind")', True),
        ("text.md", '(await run.command(["cat", "text.md"], label="x", idempotent=True)).stdout', False),
    ],
)
def test_no_checkpoint_outlives_an_edit_to_a_file_that_a_grandchild_used(fanfold, server, file, use, is_skipped):
    server.script = lambda ask: ask.body["messages"][0]["content"]
    fanfold.workflow(f"return {use}", "grand.py")
    fanfold.workflow('return await run.invoke_workflow("grand.py", key="inner")', "middle.py")
    flow = fanfold.workflow('return await run.invoke_workflow("middle.py", key="outer")')
    for text in ("old", "old", "new"):
        fanfold.write(file, text)
        assert launch(flow, project=fanfold.root, run_name="w").result == text
    assert fanfold.evidence().count(b"outer is skipped") == is_skipped
