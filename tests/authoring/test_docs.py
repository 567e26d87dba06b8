"""The examples of docs/authoring.md and docs/patterns.md. To redraw the diagrams, run this module."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from evidence.project import Project
from orchestrator.authoring.checker.findings import Code
from orchestrator.authoring.graph import graph_of
from orchestrator.authoring.listing import entries
from tests.support.sandbox import FANFOLD, Running

DOCS = Path(__file__).parents[2] / "docs"
FLOWCHART = re.compile(r"(<!-- fanfold (graph .*?) -->\n```mermaid\n)(.*?)(?=```)", re.DOTALL)
OUTLINE = re.compile(r"(```console\n\$ fanfold (graph .*?)\n)(.*?)(?=```)", re.DOTALL)
EXIT_CODES = {"check hasty.py": 1, "run human-continuation": 3}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def examples(fanfold):
    for block in blocks("authoring.md", "python"):
        fanfold.write(block.split()[1], block)
    return fanfold


@pytest.mark.parametrize("page", ["authoring.md", "patterns.md"])
def test_the_commands_print_what_the_page_shows(examples, page):
    steps = re.findall(r"^\$ fanfold (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    assert len(steps) >= 4
    for command, shown in steps:
        words = shlex.split(command)
        printed = examples(*words, code=EXIT_CODES.get(" ".join(words[:2]), 0)).out
        assert printed.startswith(shown), printed


def test_the_flowcharts_are_current(fanfold):
    charts = FLOWCHART.findall((DOCS / "patterns.md").read_text())
    assert len(charts) == len(blocks("patterns.md", "mermaid")) > 0
    for _, command, shown in charts:
        assert fanfold(*command.split()).out == shown


def test_the_example_tests_pass(examples):
    command = [sys.executable, "-m", "pytest", "-q", "test_tickets.py", "--basetemp", examples.scratch / "inner"]
    assert "2 passed" in Running(examples, command).wait(0).out


def test_every_code_is_documented():
    tables = re.findall(r"^\| Code \|.*?\n\n", (DOCS / "authoring.md").read_text(), re.DOTALL | re.MULTILINE)
    assert re.findall(r"^\| `(.*?)`", "".join(tables), re.MULTILINE) == list(get_args(Code))


def test_the_table_of_patterns_has_each_worst_case(tmp_path):
    project = Project(tmp_path)
    listed = dict(re.findall(r"\| `([\w/-]+)` \| (\d+) \|", (DOCS / "patterns.md").read_text()))
    paths = {entry.name: entry.path for entry in entries(project)}
    assert len(listed) == 14
    assert listed == {name: graph_of(project, paths[name]).most_calls.formula for name in listed}


if __name__ == "__main__":
    text = (DOCS / "patterns.md").read_text()
    for pattern in (FLOWCHART, OUTLINE):
        text = pattern.sub(
            lambda found: found[1] + subprocess.check_output([FANFOLD, *found[2].split()], text=True), text
        )
    (DOCS / "patterns.md").write_text(text)
