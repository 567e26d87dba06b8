"""`fanfold export`."""

import csv
import io
import json
from functools import partial

import openpyxl
import pydantic
import pytest

from tests.support.model_server import Reply
from tests.support.sandbox import KEY, until
from tests.tables.support import column, exported, go


async def fan_out(run):
    return await run.pipeline(run.items(), lambda item: run.agent(item, label="work"))


def test_a_failed_run_has_every_answer_and_its_resume_shows_under_the_first_id(fanfold, server):
    fanfold.use(server, more="price = { input = 1000, output = 2000 }")
    server.script = lambda ask: Reply("no", status=400) if ask.prompt == "b" else None
    first = go(fanfold, fan_out, items=["a", "b", "a"])
    rows = exported(fanfold)
    answered = {"item": "a", "answer": "re: a", "status": "completed", "cause": None, "message": None}
    assert rows[0] == rows[2] == {**answered, "tokens": 15, "cost": 0.02}
    assert (rows[1]["answer"], rows[1]["status"], rows[1]["cause"]) == (None, "failed", "provider-rejected")
    server.script = lambda ask: None
    go(fanfold, fan_out, resume="last")
    rows = exported(fanfold, first.run_id)
    assert column(rows, "answer") == ["re: a", "re: b", "re: a"]
    assert column(rows, "cost") == [0.02] * 3


class Verdict(pydantic.BaseModel):
    id: str
    status: str
    tags: list[str]


def test_fields_become_columns_beside_the_users_own_and_nested_calls_count(fanfold, server):
    async def flow(run):
        async def judge(row):
            tags = await run.pipeline(run.items(), lambda other: run.agent(other["id"], label="compare"))
            return Verdict(id=row["id"], status=f"seen {KEY}", tags=tags)

        await run.pipeline(run.items(), lambda row: run.agent(row["id"], label="first"))
        await run.pipeline(run.items(), judge)

    go(fanfold, flow, items=[{"id": "1", "Status": "open"}, {"id": "2", "Status": "done", "cost": 7}])
    assert exported(fanfold)[1] == {
        "id": "2",
        "Status": "done",
        "cost": 7,
        "answer_status": "seen [redacted]",
        "tags": ["re: 1", "re: 2"],
        "fanfold_status": "completed",
        "cause": None,
        "message": None,
        "tokens": 45,
        "fanfold_cost": None,
    }


def test_running_killed_and_revised_runs_hide_no_answer(fanfold, server):
    fanfold.workflow('return await run.pipeline(run.items(), lambda item: run.agent(item, label="work"))')
    fanfold.items(["a", "held"])
    server.hold(lambda ask: ask.prompt == "held")
    running = fanfold.start("run", "flow.py", "--items", "items.txt")
    until(lambda: any(b'"ended"' in log.read_bytes() for log in fanfold.root.rglob("endings.ndjson")))
    assert column(exported(fanfold), "status") == ["completed", "pending"]
    running.kill()
    assert column(exported(fanfold), "status") == ["completed", "unfinished"]
    fanfold.workflow("return a_typo")
    fanfold.items(["new", "a"])
    fanfold("run", "--resume", "last", "--items", "items.txt", code=1)
    assert [(row["status"], row["answer"]) for row in exported(fanfold)] == [("not run", None), ("outdated", "re: a")]


@pytest.mark.parametrize("shape", [lambda text: text, lambda text: {"answer": text, "n": 1}], ids=["whole", "field"])
def test_a_long_answer_is_not_stored_again(fanfold, shape):
    async def flow(run):
        await run.pipeline(run.items(), lambda item: run.agent(item * 5000, label="work"), shape)

    go(fanfold, flow, items=["a", "b"], model="echo")
    go(fanfold, flow, resume="last")
    assert column(exported(fanfold), "answer") == ["a" * 5000, "b" * 5000]
    sizes = [log.stat().st_size for log in fanfold.root.rglob("endings.ndjson")]
    assert len(sizes) == 2
    assert max(sizes) < 1000


def test_a_row_shows_what_its_branch_returned_in_the_end(fanfold, server):
    async def flow(run):
        async def work(item):
            if item == "edited":
                answer = await run.agent(item, label="typed", output={"type": "object"})
                answer["text"] = "short"
                return answer
            return object() if item == "odd" else await run.try_agent(item, label="tried")

        await run.pipeline(run.items(), work)

    server.script = lambda ask: Reply("no", status=400) if ask.prompt == "bad" else json.dumps({"text": "x" * 5000})
    assert go(fanfold, flow, items=["edited", "odd", "bad"]).status == "completed"
    edited, odd, bad = exported(fanfold)
    assert edited["text"] == "short"
    assert "can't be stored" in odd["answer"]
    assert (bad["status"], bad["cause"], bad["answer"]) == ("failed", "provider-rejected", None)


def test_no_cell_becomes_a_formula_and_none_is_cut(fanfold):
    risky = ["=1+1", "@SUM(A1)", "-2+3", "\t=1", " =1"]
    plain = ["-5", "007", "é\nnext", "<r><t>x</t></r>", "😀" * 20_000, "x" * 70_000]

    async def flow(run):
        await run.pipeline(run.items(), lambda row: row["=name"])

    go(fanfold, flow, items=[{"=name": text} for text in risky + plain])
    fanfold("export", "-o", "out.csv")
    data = (fanfold.root / "out.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf'=name,answer,")
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert column(rows, "'=name") == column(rows, "answer") == [f"'{text}" for text in risky] + plain

    fanfold("export", "last", "--format", "xlsx", "-o", "out.xlsx")
    header, *cells = openpyxl.load_workbook(fanfold.root / "out.xlsx").active.iter_rows()
    assert [cell.value for cell in header[3:7]] == ["answer", "answer (part 2)", "answer (part 3)", "status"]
    assert ["".join(cell.value or "" for cell in row[3:6]) for row in cells] == risky + plain
    filled = [cell for row in [header, *cells] for cell in row if cell.value]
    assert {cell.data_type for cell in filled} == {"s"}
    assert max(len(cell.value.encode("utf-16-le")) // 2 for cell in filled) == 32_767


@pytest.mark.parametrize(
    "branch",
    [lambda work, row: work(row), partial, lambda work, row: lambda: work(row)],
    ids=["coroutine", "partial", "closure"],
)
@pytest.mark.parametrize("items", [["a", "b", "a"], [{"id": 1}, {"id": 2}, {"id": 3}]], ids=["lines", "rows"])
def test_branches_of_parallel_are_the_rows_that_they_were_given(fanfold, branch, items):
    async def flow(run):
        async def work(row):
            return await run.agent(str(row), label="work")

        await run.parallel([branch(work, row) for row in reversed(run.items())])
        second = run.items()[1]
        await run.parallel([branch(lambda row: "no row's", second) for _ in range(2)])

    go(fanfold, flow, items=items, model="echo")
    assert column(exported(fanfold), "answer") == list(map(str, items))


def test_a_parallel_that_follows_up_on_rows_hides_no_answer_or_failure(fanfold):
    async def flow(run):
        async def notify(item):
            return "sent"

        await run.pipeline(run.items(), int, on_failure="collect")
        await run.parallel([notify(item) for item in run.items()])

    go(fanfold, flow, items=["1", "x"])
    assert [(row["status"], row["answer"]) for row in exported(fanfold)] == [("completed", 1), ("failed", None)]


def test_drafts_for_a_group_that_never_began_are_not_completed(fanfold):
    async def flow(run):
        await run.pipeline(run.items(), lambda item: run.agent(f"draft {item}", label="draft"))
        await run.agent("between", label="between")
        await run.pipeline(run.items(), lambda item: run.agent(f"final {item}", label="final"))

    go(fanfold, flow, items=["a"], model="echo", max_agents=1)
    assert [(row["status"], row["answer"]) for row in exported(fanfold)] == [("unfinished", "draft a")]


def test_branches_keyed_by_the_items_are_rows_and_others_are_refused(fanfold):
    async def unmatched(run):
        return await run.pipeline([row["body"] for row in run.items()], str.upper)

    async def keyed(run):
        rows = run.items()
        return await run.parallel([row["body"].upper for row in rows], keys=[row["id"] for row in rows])

    go(fanfold, unmatched, items=[{"id": 1, "body": "a"}, {"id": 2, "body": "b"}], key="id")
    assert "can't be matched to rows" in fanfold("export", code=2).err
    go(fanfold, keyed, resume="last")
    assert column(exported(fanfold), "answer") == ["A", "B"]
    assert "Can't write" in fanfold("export", "-o", "missing/out.csv", code=2).err
