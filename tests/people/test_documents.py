"""Artifacts, results, prompt files and typed input."""

import json

import pytest

from tests.support.flows import RESUME
from tests.support.terminal import Terminal

TYPED = """
from pydantic import BaseModel
from orchestrator import workflow

class Job(BaseModel):
    task: str
    rounds: int = 1

@workflow
async def typed(run, job: Job):
    return await run.agent(job.task * job.rounds, label="x")
"""


def test_artifacts_are_listed_and_another_run_can_consume_one_until_it_is_tampered_with(fanfold):
    fanfold.workflow("""
        refs = [run.publish_artifact(f"part-{n % 24}.md", f"text {n}") for n in range(25)]
        run.publish_artifact("report.md", "all", primary=True)
        assert run.consume_artifact(refs[0]) == "text 0"
        return refs[1]
    """)
    reference = fanfold("run", "flow.py").out
    result, outputs = fanfold.result(), fanfold.run_dir() / "outputs"
    assert (len(result["artifacts"]), result["primary_artifact"]["name"]) == (26, "report.md")
    assert (outputs / "part-0.md").read_text() == "text 24"
    fanfold.workflow("import json; return run.consume_artifact(json.loads(text))", "reader.py", "run, text")
    assert fanfold("run", "reader.py", "--", reference).out == "text 1\n"
    (outputs / "part-1.md").write_text("changed")
    assert "The artifact part-1.md" in fanfold("run", "reader.py", "--", reference, code=1).err
    outside = json.dumps({**json.loads(reference), "run_id": "../.."})
    assert "not a reference" in fanfold("run", "reader.py", "--", outside, code=1).err


@pytest.mark.parametrize("name", ["../up.md", "/etc/x", "a\\\\b", "..", "", "a\\nb", "workflow-result.md", "x" * 300])
def test_a_name_cannot_leave_its_folder(fanfold, name):
    fanfold.workflow(f'run.publish_artifact("{name}", "text")')
    fanfold("run", "flow.py", code=1)
    assert not list((fanfold.run_dir() / "outputs").iterdir())
    assert "won't do" in fanfold.result()["error"]


def test_a_second_primary_is_an_error(fanfold):
    fanfold.workflow('for name in "ab": run.publish_artifact(name, "text", primary=True)')
    assert "one primary" in fanfold("run", "flow.py", code=1).err


def test_a_prose_result_is_exact_in_a_pipe_paged_on_a_terminal_and_refused_if_its_copy_disagrees(fanfold):
    text = "line\x1b[2J\r\n" * 100 + "end"
    fanfold.workflow(f"return {text!r}")
    fanfold("run", "flow.py")
    copy = fanfold.run_dir() / "outputs" / "workflow-result.md"
    assert fanfold("result").out == copy.read_bytes().decode() == text
    pager = fanfold.write("pager", "#!/bin/sh\ncat > paged\n")
    pager.chmod(0o755)
    Terminal(fanfold, "result", env={"PAGER": str(pager)}).wait(0)
    assert fanfold.read("paged").count("line\\x1b[2J") == 100
    copy.write_text("other")
    assert "disagrees" in fanfold("result", code=2).err
    fanfold("verify", code=1)
    copy.unlink()
    assert fanfold("result").out == text


def test_prompt_files_and_the_workspace(fanfold):
    (fanfold.write("flows/p.md", "")).write_bytes("\ufeffDear {{NAME}},\r\n{{ body }} {json}".encode())
    fanfold.workflow('return [run.prompt_file("p.md", NAME="{{body}}", body=7), run.workspace_dir]', "flows/f.py")
    assert fanfold("run", "flows/f.py", "--run-name", "w").json == ["Dear {{body}},\n7 {json}", ".fanfold/workspaces/w"]
    for values, words in (("NAME=1", "needs a value for body"), ("NAME=1, body=2, extra=3", "no {{extra}}")):
        fanfold.workflow(f'run.prompt_file("p.md", {values})', "flows/f.py")
        assert words in fanfold("run", "flows/f.py", code=1).err


def test_typed_input_is_validated_before_any_lease_and_a_resume_restores_it(fanfold, server):
    fanfold.write("typed.py", TYPED)
    refusal = fanfold("run", "typed.py", "--input-json", '{"rounds": "many", "tusk": "x"}', code=2).err
    assert all(f"  {field}: " in refusal for field in ("task", "rounds", "tusk"))
    assert "Invalid JSON" in fanfold("run", "typed.py", "--input-json", "{", code=2).err
    assert "--input-json" in fanfold("run", "typed.py", code=2).err
    assert not (fanfold.root / ".fanfold").exists()
    assert fanfold("run", "typed.py", "--input-json", '{"task": "ho", "rounds": 2}').out == "re: hoho\n"
    assert (fanfold(*RESUME).out, server.total) == ("re: hoho\n", 1)
    assert "takes text" in fanfold("run", "decomposition", "--input-json", "{}", code=2).err


def test_a_saved_child_validates_its_own_input(fanfold, server):
    fanfold.write("typed.py", TYPED)
    fanfold.workflow('return await run.invoke_workflow("typed.py", key="k", input={"task": "ho"})')
    assert fanfold("run", "flow.py").out == "re: ho\n"
    fanfold.workflow('return await run.invoke_workflow("typed.py", key="k", input={"task": 5})')
    assert "task: Input should be a valid string" in fanfold("run", "flow.py", code=1).err
