"""Finding, listing and copying workflows, and the commands that do so."""

import os

import pytest
from click.shell_completion import ShellComplete

from evidence.project import Project
from orchestrator import Refused, launch
from orchestrator.authoring import catalog
from orchestrator.authoring.copying import copy_pattern
from orchestrator.authoring.listing import entries, entry_of
from orchestrator.cli.main import fanfold as command_group
from orchestrator.testing import run_scripted
from tests.authoring.support import STRICT_HEAD, source


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    (tmp_path / "own").mkdir()
    return Project(tmp_path / "own")


def shelve(folder, name, description="", body="pass", head=STRICT_HEAD):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(source(body, head=head, decorator=f"@workflow(description={description!r})"))
    return path


def own(project):
    return project.home / "workflows"


def users():
    return catalog.user_folder() / "workflows"


def test_the_project_shadows_the_user_who_shadows_the_package(project):
    assert entry_of(project, "live-smoke").origin == "packaged"
    theirs = shelve(users(), "live-smoke.py")
    assert entry_of(project, "live_smoke").path == theirs
    shelve(own(project), "live_smoke.py", body='return "ours"')
    assert launch("live-smoke", project=project.root).result == "ours"
    found = [(entry.origin, entry.shadowed_by) for entry in entries(project, "LIVE-smoke")]
    assert found == [("project", None), ("user", "project"), ("packaged", "project")]


def test_a_namespace_is_owned_whole_and_runs_only_with_a_root(project):
    shelve(own(project), "task/draft.py")
    for name in ("task/plan", "task"):
        with pytest.raises(Refused, match="has only: task/draft"):
            entry_of(project, name)
    assert "task/plan" not in catalog.names(project)
    root = shelve(own(project), "task/task.py")
    assert entry_of(project, "task").path == root


def test_a_folder_of_prompts_owns_no_namespace(project):
    (own(project) / "fixed").mkdir(parents=True)
    (own(project) / "fixed" / "prompt.md").write_text("text")
    assert entry_of(project, "fixed").origin == "packaged"


@pytest.mark.parametrize(("target", "problem"), [("nowhere.py", "link to nothing"), ("outside.py", "link out of")])
def test_a_bad_link_blocks_its_name_and_no_other(project, target, problem):
    shelve(project.root, "outside.py")
    shelve(own(project), "good.py")
    (own(project) / "fixed.py").symlink_to(project.root / target)
    with pytest.raises(Refused, match=problem):
        launch("fixed", project=project.root)
    listed = {entry.name: entry.problem for entry in entries(project) if entry.origin == "project"}
    assert listed["good"] is None
    assert problem in listed["fixed"]


def test_a_shelf_that_cannot_be_read_blocks_every_name(project):
    project.home.mkdir()
    own(project).write_text("not a folder")
    with pytest.raises(Refused, match="Can't read"):
        entry_of(project, "fixed")
    assert "fixed" in [entry.name for entry in entries(project)]


def test_broken_files_are_listed_and_helpers_are_not(project):
    shelve(own(project), "good.py", "Sorts the Tickets")
    for name, content in {
        "bad.py": b"def (",
        "binary.py": b"\xff\0",
        "helper.py": b"x = 1",
        "_private.py": b"(",
    }.items():
        (own(project) / name).write_bytes(content)
    os.mkfifo(own(project) / "pipe.py")
    found = {entry.name: bool(entry.problem) for entry in entries(project) if entry.origin == "project"}
    assert found == {"bad": True, "binary": True, "good": False, "pipe": True}
    assert [entry.name for entry in entries(project, "tickets sorts")] == ["good"]


def test_a_past_run_gives_back_its_source_while_the_digest_holds(project):
    path = shelve(
        project.root, "gone.py", "Once ran", body="return WORD", head=f"{STRICT_HEAD}\nfrom .words import WORD"
    )
    (project.root / "words.py").write_text('WORD = "kept"')
    name = f"run:{launch(path, project=project.root).run_id}"
    path.unlink()
    assert [entry.name for entry in entries(project, "once ran")] == [name]
    copy_pattern(project, "back", name)
    assert launch("back", project=project.root).result == "kept"
    assert [entry.name for entry in entries(project, "once ran")] == ["back"]

    entry_of(project, name).path.write_text("tampered")
    with pytest.raises(Refused, match="not the source that ran"):
        entry_of(project, name)


def test_new_never_overwrites(project):
    [path] = copy_pattern(project, "mine", None)
    assert path.read_bytes() == entry_of(project, "fixed").path.read_bytes()
    shelve(own(project), "my_flow.py")
    path.write_text("edited")
    for name in ("mine", "my-flow"):
        with pytest.raises(Refused, match="already there"):
            copy_pattern(project, name, "reflection")
    assert path.read_text() == "edited"


def test_a_copy_that_meets_a_file_leaves_nothing(project):
    (own(project) / "task").mkdir(parents=True)
    (own(project) / "task" / "rules.md").write_text("mine")
    with pytest.raises(Refused, match=r"rules\.md is already there"):
        copy_pattern(project, "task/plan", None)
    assert [path.name for path in (own(project) / "task").iterdir()] == ["rules.md"]


@pytest.mark.parametrize("name", ["../out", "/tmp/out", "a/b/c", "flow.py", "_hidden", "", "x" * 300])
def test_new_refuses_a_bad_name(project, name):
    with pytest.raises(Refused, match="can't name a workflow"):
        copy_pattern(project, name, None)
    assert not project.home.exists()


def test_a_copy_takes_its_children_and_uses_them(project):
    copy_pattern(project, "task/plan", None)
    assert {entry_of(project, name).origin for name in ("task/draft", "task/plan", "task/plan-light")} == {"project"}
    copy_pattern(project, "audit", "post-code-review")
    shelve(own(project), "audit/synthesis.py", body='return "our own"')
    labels = ["change", "criteria", "scope", "boundaries", "simplicity", "contracts", "style", "necessity"]
    assert run_scripted("audit", dict.fromkeys(labels, "x"), project=project.root).result == "our own"


def test_completion_knows_names_and_runs(project):
    def complete(*words):
        given = ["--project", str(project.root), *words[:-1]]
        return [
            item.value for item in ShellComplete(command_group, {}, "fanfold", "").get_completions(given, words[-1])
        ]

    assert complete("status", "") == ["last"]
    shelve(own(project), "refund.py")
    run_id = launch("refund", project=project.root).run_id
    assert complete("run", "ref") == complete("graph", "ref") == ["refinement", "reflection", "refund"]
    assert complete("info", "task/p") == ["task/plan", "task/plan-light"]
    assert complete("result", "2") == complete("run", "--resume", "2") == [run_id]


def test_a_real_shell_request_completes(fanfold):
    asked = {"_FANFOLD_COMPLETE": "bash_complete", "COMP_WORDS": "fanfold run stage", "COMP_CWORD": "2"}
    assert fanfold(env=asked).out == "plain,stage-loop\n"


def test_reading_a_workflow_leaves_no_mark_and_its_text_stays_text(fanfold):
    head = f"{STRICT_HEAD}\nopen('mark', 'w').close()"
    body = 'await run.agent(text, label="\\x1b[2J")'
    shelve(fanfold.root / ".fanfold/workflows", "marks.py", "\x1b]0;title\x07\nsecond line \ud800", body, head)
    shown = {words: fanfold(*words.split(), "marks").out for words in ("list", "info", "check", "graph")}
    assert not any("\x1b" in text for text in shown.values())
    assert shown["list"] == "marks  project   \\x1b]0;title\\x07 second line \\ud800\n"
    assert "Calls:    at most 1\n" in shown["info"]
    assert fanfold("info", "marks", "--json").json["input"] == "text: str"
    assert not (fanfold.root / "mark").exists()
    fanfold("run", "marks", "--model", "echo", "--", "hello")
    assert (fanfold.root / "mark").exists()


def test_the_commands_exit_codes(fanfold):
    assert fanfold("new", "mine", "--from", "reflection").out == "Created .fanfold/workflows/mine.py\n"
    assert "hides: task/draft, task/plan, task/plan-light" in fanfold("new", "task/mine").err
    fanfold.workflow('run.agent("a", label="a")')
    assert fanfold("check", "flow.py", code=1).out.startswith("flow.py:6:5: error [missing-await] run.agent(...)")
    for words, remedy in (
        ("check none.py", "Check the path"),
        ("info mien", "Did you mean mine?"),
        ("new mine", "another name"),
    ):
        refused = fanfold(*words.split(), code=2)
        assert (refused.out, refused.err.count("\n")) == ("", 1)
        assert remedy in refused.err
