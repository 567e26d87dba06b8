"""`fanfold map`, and trying a sample first."""

import json

import pytest

from tests.support.model_server import Reply
from tests.tables.support import HEADER, ROWS, column, delimited, exported, go, has_no_runs, save


def test_try_a_sample_then_do_the_rest_and_export(fanfold, server):
    fanfold.use(server, more="price = { input = 1000, output = 2000 }")
    server.script = lambda ask: "bug" if "even" in ask.prompt else "question"
    save(
        fanfold,
        "t.csv",
        delimited([["ID", "Body"], *([f"0{n}", f"{n} is {'odd' if n % 2 else 'even'}"] for n in range(10))]),
    )
    options = ("--items", "t.csv", "--key", "id", "--choice", "bug, question")
    sample = fanfold("map", "Classify: {body}", *options, "--sample", "2")
    assert (sample.json, server.total) == (["bug", "question"], 2)
    for said in (
        "first 2 of 10 items",
        "01  ->  question",
        "about 10 calls",
        "$0.2;",
        f"--resume {sample.run_id} --all",
    ):
        assert said in sample.err
    assert fanfold.result()["sample"] == {"items": 2, "total": 10}
    assert column(exported(fanfold), "status") == ["completed"] * 2 + ["not run"] * 8

    fanfold("run", "--resume", "last")
    again = fanfold.status()
    assert (server.total, again["sample"]["items"]) == (2, 2)
    assert again["projection"]["usage"]["cost"] == pytest.approx(0.2)

    fanfold("run", "--resume", "last", "--all")
    assert (server.total, server.repeats, fanfold.status()["sample"]) == (10, 0, None)
    assert [(row["ID"], row["answer"]) for row in exported(fanfold)[-2:]] == [("08", "bug"), ("09", "question")]


def test_a_projection_counts_a_shared_call_once_and_is_withheld_if_a_cap_cut_the_sample(fanfold, server):
    async def flow(run):
        await run.agent("style", label="shared")
        await run.pipeline(run.items(), lambda item: run.agent(item, label="work"))

    go(fanfold, flow, items=list("abcdefghij"), sample=2, max_agents=2)
    assert fanfold.status()["projection"] is None
    go(fanfold, flow, resume="last", max_agents=3)
    whole = fanfold.status()["projection"]
    assert (whole["calls"], whole["usage"]["input_tokens"], whole["usage"]["cost"]) == (11, 110, None)


def test_only_placeholders_are_filled_and_braces_in_data_stay_text(fanfold):
    save(fanfold, "t.csv", delimited([HEADER, ROWS[2]]))
    template = '{id}|{customer_name}|{BODY}|{{id}}|{"a": {"b": 1}}'
    answers = fanfold("map", template, "--items", "t.csv", "--model", "echo").json
    assert answers == ['3||He said "no"; twice {body}|{id}|{"a": {"b": 1}}']


def test_files_are_mapped_to_typed_answers_and_a_resume_retries_the_failure(fanfold, server):
    save(fanfold, "a.md", "café".encode("cp1252"))
    save(fanfold, "b.md", "broken")
    schema = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
    save(fanfold, "schema.json", json.dumps(schema))
    server.script = lambda ask: Reply("no", status=400) if "broken" in ask.prompt else '{"score": 4}'
    fanfold("map", "{path}: {content}", "--glob", "*.md", "--schema", "schema.json", code=1)
    assert server.prompts_since(0)[0].startswith("a.md: café")
    (fanfold.root / "schema.json").unlink()
    server.script = lambda ask: '{"score": 5}'
    assert fanfold("run", "--resume", "last").json == [{"score": 4}, {"score": 5}]
    assert [(row["path"], row["score"]) for row in exported(fanfold)] == [("a.md", 4), ("b.md", 5)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{text}", "--items", "t.jsonl"], "The items offer: {id}, {body}"),
        (["{id} {body!r}", "--items", "t.jsonl"], "{body!r}, which is no column"),
        (["Classify", "--items", "t.jsonl"], "no placeholder"),
        (["{body}", "--items", "t.jsonl"], "t.jsonl, line 2 has no body"),
        (["{content}", "--glob", "*.png"], "x.png is not text"),
        (["{id}", "--items", "t.jsonl", "--choice", "bug"], "two or more"),
        (["{id}", "--items", "t.jsonl", "--schema", "schema.json"], "schema.json is not a JSON Schema"),
        (["{id}"], "needs items"),
    ],
)
def test_a_bad_map_is_refused_before_any_call(fanfold, server, arguments, message):
    save(fanfold, "t.jsonl", '{"id": 1, "body": "a"}\n{"id": 2}\n')
    save(fanfold, "x.png", b"\x89PNG\0\0")
    save(fanfold, "schema.json", '{"type": "thing"}')
    done = fanfold("map", *arguments, "--json", code=2)
    assert done.json["event"] == "workflow_rejected"
    assert message in done.json["message"]
    assert has_no_runs(fanfold)


def test_an_answer_that_says_no_is_no_failure(fanfold):
    fanfold.items(["a"])
    fanfold.write(
        "s.json", json.dumps({"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]})
    )
    assert fanfold("map", "{item}", "--items", "items.txt", "--schema", "s.json", "--model", "echo").json == [
        {"ok": False}
    ]
