"""The three profiles, and their enforcement at launch."""

import hashlib

import pytest

from orchestrator import Refused, launch, workflow
from orchestrator.authoring.checker import PROFILES, check
from orchestrator.testing import run_scripted
from tests.authoring.support import STRICT_HEAD, codes, source

HEAD = f"""{STRICT_HEAD}, Declined
from typing import Literal
from pydantic import BaseModel
LIMIT = 3
ANGLES = {{"cost": "What does it cost?", "risk": "What can go wrong?"}}
class Review(BaseModel):
    findings: list[str]
    verdict: Literal["good", "bad"]
"""
ANSWER = 'answer = await run.agent(text, label="first")\n'
ALL, OPAQUE, LITERAL = PROFILES, ("standard", "orchestration-only"), ("orchestration-only", "dataflow")

# By code: the profiles that refuse it, and the body. The other profiles accept it.
REFUSED = {
    "forbidden-import": [(ALL, "import os"), (ALL, "from . import helper")],
    "forbidden-syntax": [
        (ALL, 'try:\n    await run.agent(text, label="a")\nexcept:\n    pass'),
        (ALL, 'options = {"label": "a"}\nawait run.agent(text, **options)'),
        (ALL, "assert LIMIT"),
        (ALL, "class Local(BaseModel):\n    x: int"),
        (ALL, 'def ask():\n    return run.agent(text, label="a")\nawait ask()'),
        (OPAQUE, "def twice(n):\n    return 2 * n\nreturn twice(LIMIT)"),
    ],
    "forbidden-name": [
        (ALL, 'return open("secrets")'),
        (ALL, "return run._session"),
        (ALL, "return ().__class__"),
        (ALL, "return undefined"),
        (OPAQUE, "return sorted(ANGLES)"),
    ],
    "forbidden-call": [(OPAQUE, 'return "a b".split()'), (ALL, 'return "a".encode()'), (ALL, "return [len][0]([])")],
    "forbidden-method": [
        (ALL, 'await run.fusion(text, members=["a", "b"], judge="c")'),
        (LITERAL, "return run.now().isoformat(), run.random(), run.workspace_dir"),
        (LITERAL, 'return (await run.command(["true"], label="a", stdin=text)).exit_code == 0'),
    ],
    "rebound-name": [
        (ALL, 'ask = run.agent\nawait ask(text, label="a")'),
        (ALL, "same = run"),
        (ALL, "LIMIT = 10"),
        (ALL, "range = 10"),
        (ALL, "run = 1"),
    ],
    "shared-state": [
        (ALL, "seen = []\nasync def one(item):\n    seen.append(item)\nawait run.pipeline(run.items(), one)"),
        (ALL, "n = 0\nasync def one(item):\n    nonlocal n\n    n += 1\nawait run.pipeline(run.items(), one)"),
        (ALL, 'ANGLES["new"] = "Why?"'),
    ],
    "unbounded-loop": [
        (ALL, 'while True:\n    await run.agent(text, label="a")'),
        (ALL, 'for turn in range(await run.agent(text, label="a", output=int)):\n    pass'),
        (ALL, "queue = [1]\nsame = queue\nfor each in queue:\n    same.append(each)"),
    ],
    "recursion": [
        (ALL, "async def one():\n    await other()\nasync def other():\n    await one()\nawait one()"),
        (ALL, "again = lambda: again()"),
    ],
    "opaque-value": [
        (OPAQUE, ANSWER + 'if "yes" in answer:\n    return 1'),
        (OPAQUE, ANSWER + 'return f"<{answer}>" == "<yes>"'),
        (OPAQUE, ANSWER + "return answer[:100]"),
        (OPAQUE, ANSWER + 'return f"{answer:.100}"'),
        (OPAQUE, ANSWER + "return len(answer)"),
        (OPAQUE, ANSWER + "return ANGLES[answer]"),
        (OPAQUE, ANSWER + 'box = {"inner": [answer]}\nreturn 1 if box["inner"][0] else 2'),
        (OPAQUE, ANSWER + 'await run.agent("a", label="a", model=answer)'),
        (OPAQUE, ANSWER + 'match answer:\n    case "yes":\n        return 1'),
        (OPAQUE, 'return text or "default"'),
        (OPAQUE, "return [letter for letter in text]"),
        (OPAQUE, "return [item for item in run.items() if item]"),
        (OPAQUE, 'return (await run.try_agent(text, label="a")).value == "yes"'),
        (OPAQUE, 'await run.pipeline([1], lambda n: run.agent(text, label="a"), lambda answer: answer == "yes")'),
        (OPAQUE, 'a, b = await run.parallel([run.agent(text, label="a"), run.agent(text, label="b")])\nreturn a == b'),
        (
            OPAQUE,
            'last = ""\nfor n in range(2):\n    if last:\n        break\n    last = await run.agent(text, label="a")',
        ),
        (OPAQUE, "async def test(value):\n    return not value\nreturn await test(text)"),
    ],
    "computed-label": [(LITERAL, 'for n in range(2):\n    await run.agent(text, label=f"try-{n}")')],
    "missing-keys": [(["dataflow"], 'await run.parallel([run.agent(item, label="a") for item in run.items()])')],
    "stored-call": [(["dataflow"], 'later = run.agent(text, label="a")\nawait later')],
}

ACCEPTED = [
    """
    async def answer(ticket: str) -> str:
        kind = await run.agent(f"Classify:\\n{ticket}", label="classify", choice=["bug", "question"])
        return await run.agent(f"{text}\\nAnswer this {kind}:\\n{ticket}", label="answer", title=ticket)
    if not run.items() or len(run.items()) > 100:
        return {"ok": False}
    return "\\n".join(await run.pipeline(run.items(), answer))
    """,
    """
    work, history = "", []
    for round in range(1, LIMIT + 1):
        work = await run.agent("Mend:" + work, label="work")
        review = await run.try_agent(work, label="review", output=Review)
        history.append((round, work))
        if review.ok and review.value.verdict == "good" and len(review.value.findings) == 0:
            return work
    return {"ok": False, "work": [text for turn, text in history if turn > 1]}
    """,
    """
    asks = await run.parallel(
        [run.agent(ask, label="a") for ask in ANGLES.values()], keys=list(ANGLES), on_failure="collect"
    )
    if all(outcome.ok for outcome in asks):
        for number, outcome in enumerate(asks):
            run.publish_artifact(f"{number}-{outcome.key}.md", outcome.value)
    """,
    """
    try:
        if await run.await_operator(text, options=["yes", "no"]) == "yes":
            return await run.invoke_workflow("child", key="child", input=text, items=run.items())
    except Declined:
        return None
    """,
    'return await run.pipeline(run.items(), lambda row: run.agent(row["body"], label="a"))',
]


@pytest.mark.parametrize(
    ("code", "refusing", "body"), [(code, *case) for code, cases in REFUSED.items() for case in cases]
)
def test_each_profile_refuses_what_it_should_and_no_more(code, refusing, body):
    found = {profile: codes(source(body, head=HEAD), profile) for profile in (None, *PROFILES)}
    assert found == {profile: [code] if profile in refusing else [] for profile in found}


@pytest.mark.parametrize("body", ACCEPTED)
def test_orchestration_passes_every_profile(body):
    assert [check(source(body, head=HEAD), profile).diagnostics for profile in PROFILES] == [()] * 3


def test_dataflow_computes_with_pure_helpers():
    head = f"""{STRICT_HEAD}
import json
def topics(answer):
    try:
        return sorted(set(json.loads(answer)))
    except ValueError:
        return [line.strip() for line in answer.splitlines() if line]
"""
    body = """
    found = topics(await run.agent(text, label="list"))[:5]
    return await run.parallel([run.agent(topic, label="one") for topic in found], keys=found)
    """
    assert codes(source(body, head=head), "dataflow") == []
    assert codes(source(body, head=head.replace("json.loads(", "json.codecs.open(")), "dataflow") != []
    assert {"forbidden-import", "forbidden-syntax"} <= set(codes(source(body, head=head), "standard"))


def test_nothing_runs_on_import_and_nothing_is_excused():
    assert codes(source("pass", head=f"{STRICT_HEAD}\nfor n in [1]:\n    pass"), "standard") == ["forbidden-syntax"]
    assert codes(source("import os  # fanfold: ignore[forbidden-import]", head=HEAD), "standard") == [
        "forbidden-import"
    ]


def test_a_declared_profile_is_checked_along_with_the_given_one():
    data = source("return run.random(), len(text)", head=HEAD, decorator='@workflow(profile="standard")')
    assert (check(data).profile, codes(data)) == ("standard", ["opaque-value"])
    assert codes(data, "dataflow") == ["forbidden-method", "opaque-value"]


MARKING = f"{STRICT_HEAD}\nopen(__file__ + '.mark', 'w').close()"


def test_a_declared_profile_is_enforced_before_the_import_even_in_a_child(tmp_path):
    (tmp_path / "bad.py").write_bytes(source("pass", head=MARKING, decorator='@workflow(profile="standard")'))
    (tmp_path / "parent.py").write_bytes(source('await run.invoke_workflow("bad.py", key="k")'))
    for name in ("bad.py", "parent.py"):
        with pytest.raises(Refused, match=r"bad.py:2:1: error \[forbidden-") as refusal:
            launch(tmp_path / name, project=tmp_path, model="echo")
        assert refusal.value.code == "profile-violation"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.py", "parent.py"]


def test_a_profile_that_shows_only_after_the_import_is_enforced_too(tmp_path):
    (tmp_path / "flow.py").write_bytes(source("pass", decorator='@workflow(**{"profile": "standard"})'))

    @workflow(profile="standard")
    async def function(run):
        pass

    for target in (tmp_path / "flow.py", function):
        with pytest.raises(Refused, match="declares the standard profile"):
            launch(target, project=tmp_path, model="echo")


def test_only_the_expected_bytes_run(fanfold):
    path = fanfold.root / "flow.py"
    path.write_bytes(source('return "ran"', head=MARKING))
    digest = fanfold("check", "flow.py", "--json").json["sha256"]
    assert digest == hashlib.sha256(path.read_bytes()).hexdigest()
    with pytest.raises(Refused, match="64 hex digits"):
        launch(path, project=fanfold.root, expect_sha256=digest[:12])
    refused = fanfold("run", "flow.py", "--json", "--expect-sha256", "0" * 64, code=2)
    assert refused.json["code"] == "source-changed"
    assert not (fanfold.root / "flow.py.mark").exists()
    assert launch(path, project=fanfold.root, expect_sha256=digest.upper()).result == "ran"


def test_check_source_is_relative_to_the_project_and_fresh_on_a_resume(tmp_path):
    @workflow
    async def gate(run):
        verdict = run.check_source("made.py", "standard")
        return {"ok": verdict.ok, "codes": [found.code for found in verdict.diagnostics], "sha256": verdict.sha256}

    missing = run_scripted(gate, {}, project=tmp_path)
    assert (missing.status, missing.result["codes"]) == ("failed", ["unreadable"])
    (tmp_path / "made.py").write_bytes(made := source("pass", head=STRICT_HEAD))
    assert missing.resume().result == {"ok": True, "codes": [], "sha256": hashlib.sha256(made).hexdigest()}
