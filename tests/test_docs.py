"""The docs' examples, as a reader would run them."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from tests.support.model_server import Reply
from tests.support.sandbox import KEY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_journey_from_a_spreadsheet_to_a_spreadsheet(fanfold, server):
    server.script = lambda ask: Reply("bug" if "crashes" in ask.prompt else "question")
    rows = [[f"00{n}", f"It crashes,\nat step {n}" if n % 3 else f"How do I do {n}?"] for n in range(300)]
    with (fanfold.root / "tickets.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "body"], *rows])
    exported, *commands = map(shlex.split, blocks("README.md", "sh")[1].splitlines())
    env = dict(word.split("=") for word in exported[1:]) | {
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": server.origin,
    }
    sample = fanfold(*commands[0][1:], env=env)
    assert (server.total, "$" in sample.err) == (10, True)
    for command in commands[1:]:
        fanfold(*command[1:], env=env)
    assert (server.total, server.repeats) == (300, 0)
    with (fanfold.root / "answers.csv").open(newline="", encoding="utf-8-sig") as file:
        found = [row[:3] for row in csv.reader(file)]
    assert found[1:] == [[*row, "bug" if "crashes" in row[1] else "question"] for row in rows]


@pytest.mark.parametrize(
    ("page", "code"), [("README.md", 0), ("docs/quickstart.md", 0), ("docs/workflows.md", 0), ("docs/people.md", 3)]
)
def test_a_pages_first_workflow_runs(fanfold, page, code):
    fanfold.write("flow.py", blocks(page, "python")[0])
    fanfold.items(3)
    fanfold("run", "flow.py", "--items", "items.txt", "--model", "echo", "--operator", "--", "Be brief.", code=code)
    assert fanfold.status()["calls"]["completed"]


@pytest.mark.parametrize("page", ["docs/quickstart.md", "docs/settings.md", "docs/spending.md"])
def test_a_pages_settings_are_accepted(fanfold, page):
    fanfold.write("fanfold.toml", blocks(page, "toml")[0])
    assert fanfold("run", "live-smoke", "--model", "echo").json


def test_every_link_leads_somewhere():
    links = ((page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()))
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
