"""Which branch an item is, from run to run."""

import os
import time

import pydantic
import pytest

from orchestrator import Refused
from tests.tables.support import TICKETS, column, delimited, exported, go, has_no_runs, save


class Ticket(pydantic.BaseModel):
    body: str
    due_date: int | None
    priority: int = 3


@pytest.mark.parametrize("model", [None, Ticket])
def test_a_key_holds_through_a_new_order_a_filter_and_an_edit_of_other_cells(fanfold, server, model):
    async def flow(run):
        body = (lambda row: row.body) if model else (lambda row: row["body"])
        rows = sorted((row for row in run.items(model) if body(row) != "skip"), key=body, reverse=True)
        outcomes = await run.pipeline(rows, lambda row: run.agent(body(row), label="work"), on_failure="collect")
        return [outcome.key for outcome in outcomes]

    header = ["Nr", "Body", "Due Date"]
    first = save(fanfold, "1.csv", delimited([header, ["01", "a", "1"], ["02", "skip", "1"], ["03", "b", "1"]]))
    assert go(fanfold, flow, items=first, key="nr").result == ["03", "01"]
    edited = [header, ["04", "a", "1"], ["03", "b", "9"], ["02", "skip", "1"], ["01", "a", "9"]]
    assert go(fanfold, flow, items=save(fanfold, "2.csv", delimited(edited)), resume="last").result == [
        "03",
        "04",
        "01",
    ]
    assert server.prompts_since(2) == ["a"]
    assert [(row["Nr"], row["answer"]) for row in exported(fanfold)] == [
        ("04", "re: a"),
        ("03", "re: b"),
        ("02", None),
        ("01", "re: a"),
    ]


def test_rows_match_their_columns_loosely_and_each_call_of_items_gives_fresh_ones(fanfold):
    async def flow(run):
        row = run.items()[0]
        row["customer_name"] = "changed"
        return [row, row.get("BODY"), "id" in row, "nr" in row, run.items()[0]["customer name"]]

    changed = {**TICKETS[0], "Customer Name": "changed"}
    assert go(fanfold, flow, items=TICKETS).result == [changed, TICKETS[0]["Body"], True, False, "Zoë Müller"]


def test_a_model_takes_an_empty_cell_as_its_default_or_none(fanfold):
    async def flow(run):
        return run.items(Ticket)

    items = save(fanfold, "t.csv", "BODY,Due Date,Priority,Other\n,,,x\nb,7,1,y\n")
    assert go(fanfold, flow, items=items).result == [
        {"body": "", "due_date": None, "priority": 3},
        {"body": "b", "due_date": 7, "priority": 1},
    ]


def test_an_invalid_row_is_refused_before_any_call_even_outside_the_sample(fanfold, server):
    source = """
        import pydantic
        from orchestrator import workflow

        class Ticket(pydantic.BaseModel):
            priority: int

        @workflow
        async def flow(run):
            await run.agent("first", label="first")
            return run.items(Ticket)
    """
    fanfold.write("flow.py", source)
    save(fanfold, "t.csv", "id,priority\n1,1\n\n2,high\n3,low\n")
    done = fanfold("run", "flow.py", "--items", "t.csv", "--sample", "1", code=2)
    assert "t.csv, row 4 is not a valid Ticket: priority is 'high'" in done.err
    assert "1 more" in done.err
    assert server.total == 0
    assert has_no_runs(fanfold)


async def paths(run):
    return run.items()


def test_glob_gives_project_paths_and_skips_what_git_ignores(fanfold, monkeypatch):
    kept = ["a.md", "docs/b.txt", "docs/keep.log.md", "docs/é f.md"]
    for name in [*kept, "x.log.md", "build/c.md", "docs/draft.md", "docs/other.py"]:
        save(fanfold, name, name)
    save(fanfold, ".gitignore", "build/\n*.log.md\n")
    save(fanfold, "docs/.gitignore", "/draft.md\n!keep.log.md\n")
    (fanfold.scratch / "private").write_text("private")
    (fanfold.root / "link.md").symlink_to(fanfold.scratch / "private")
    (fanfold.root / "to-ignored.md").symlink_to("build/c.md")
    assert go(fanfold, paths, glob="**/*.{md,txt}").result == kept
    with pytest.raises(Refused, match="matches only"):
        go(fanfold, paths, glob=".fanfold/**/*.md")
    with pytest.raises(Refused, match="outside the project"):
        go(fanfold, paths, glob="../scratch/*")
    monkeypatch.chdir(fanfold.root / "docs")
    assert go(fanfold, paths, glob="*.txt").result == ["docs/b.txt"]


def test_glob_skips_what_the_repository_around_the_project_ignores(fanfold):
    (fanfold.root.parent / ".git").mkdir()
    for name in ("a.yaml", "secrets.yaml"):
        save(fanfold, name, name)
    save(fanfold, "../.gitignore", "/project/secrets.yaml\n")
    assert go(fanfold, paths, glob="*.yaml").result == ["a.yaml"]
    save(fanfold, "../.gitignore", "project/\n")
    assert go(fanfold, paths, glob="a.*").result == ["a.yaml"]


def test_a_resume_asks_again_only_about_the_file_that_was_edited(fanfold, server):
    async def flow(run):
        chosen = [path for path in reversed(run.items()) if path != "c.md"]
        return await run.pipeline(chosen, lambda path: run.agent(f"Review {path}", label="review"))

    for name in "abc":
        save(fanfold, f"{name}.md", name)
    go(fanfold, flow, glob="*.md")
    save(fanfold, "a.md", "edited")
    save(fanfold, "d.md", "new")
    go(fanfold, flow, resume="last")
    assert server.prompts_since(2) == ["Review a.md"]
    go(fanfold, flow, resume="last", glob="*.md")
    assert server.prompts_since(3) == ["Review d.md"]
    assert column(exported(fanfold), "status") == ["completed", "completed", "not run", "completed"]


def test_a_runs_own_edits_do_not_make_its_files_new_items(fanfold):
    async def flow(run):
        script = 'echo fixed >> "$0"'
        await run.pipeline(
            run.items(), lambda path: run.command(["sh", "-c", script, path], label="fix", idempotent=True)
        )

    for name in "ab":
        save(fanfold, f"{name}.md", "")
    go(fanfold, flow, glob="*.md")
    later = time.time() + 60
    os.utime(save(fanfold, "b.md", "edited\n"), (later, later))
    assert go(fanfold, flow, resume="last").status == "completed"
    assert (fanfold.read("a.md"), fanfold.read("b.md")) == ("fixed\n", "edited\nfixed\n")


def test_a_changed_copy_of_a_row_is_another_item_and_a_row_marked_as_failed_fails(fanfold):
    fanfold.write("t.csv", "id,body\nT1,x\n")
    fanfold.workflow("""
        import copy
        [row] = run.items()
        variant = copy.deepcopy(row)
        variant["ok"] = False
        outcomes = await run.pipeline([variant, row], lambda item: item, on_failure="collect")
        return [(outcome.key, outcome.ok) for outcome in outcomes]
    """)
    assert fanfold("run", "flow.py", "--items", "t.csv", "--key", "id").json == [[0, False], ["T1", True]]
