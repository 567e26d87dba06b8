import hashlib
import re
from pathlib import Path

import pytest

import orchestrator
from orchestrator.authoring.checker import check

PACKAGED = sorted((Path(orchestrator.__file__).parent / "packaged" / "skills").glob("*/SKILL.md"))


def states(done):
    return {entry["state"] for entry in done.json}


def test_sync_status_and_remove_for_the_user_and_the_project(fanfold):
    assert states(fanfold("skills", "status", "--json")) == {"absent"}
    assert states(fanfold("skills", "sync", "--json")) == {"current"}
    folders = {str(path.parents[1].relative_to(fanfold.home)) for path in fanfold.home.rglob("SKILL.md")}
    assert folders == {".claude/skills", ".agents/skills"}
    fanfold("skills", "sync", "--scope", "project", "--host", "pi")
    assert len(list(fanfold.root.glob(".agents/skills/*/SKILL.md"))) == len(PACKAGED) == 3
    assert states(fanfold("skills", "remove", "--json")) == {"absent"}
    assert not [path for path in fanfold.home.rglob("*") if path.is_file()]


def test_only_its_own_files_are_touched(fanfold):
    chosen = ("--scope", "project", "--host", "claude")
    theirs = fanfold.write(".claude/skills/fanfold-run/SKILL.md", "the user's own")
    assert "left alone" in fanfold("skills", "sync", *chosen, code=1).out
    edited = fanfold.write(".claude/skills/fanfold-create/SKILL.md", "edited")
    old = fanfold.write(".claude/skills/fanfold-create-detailed/SKILL.md", "an earlier release's")
    fanfold.write(old.with_name(".fanfold-sha256"), hashlib.sha256(old.read_bytes()).hexdigest())
    beside = fanfold.write(old.with_name("notes.md"), "notes")
    fanfold("skills", "sync", *chosen, code=1)
    assert "name: fanfold-create-detailed" in old.read_text()
    fanfold("skills", "remove", *chosen)
    assert not old.exists()
    assert [path.read_text() for path in (theirs, edited, beside)] == ["the user's own", "edited", "notes"]


@pytest.mark.parametrize("skill", PACKAGED, ids=lambda path: path.parent.name)
def test_a_skill_is_named_for_its_folder_and_its_examples_pass_the_checker(skill):
    text = skill.read_text()
    assert text.startswith(f"---\nname: {skill.parent.name}\ndescription: ")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        assert check(example.encode()).diagnostics == ()
