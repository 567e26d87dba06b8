"""The rules that hold for every workflow."""

import hashlib
import sysconfig
from pathlib import Path
from typing import get_args

import pytest

from orchestrator import Refused
from orchestrator.authoring.checker import PROFILES, check
from orchestrator.authoring.checker.findings import Code
from orchestrator.authoring.source.parsing import MOST_BYTES
from tests.authoring import test_profiles
from tests.authoring.support import LOOSE_HEAD, codes, source

WORK = 'async def work(item):\n    return await run.agent(item, label="work")\n'

REFUSED = {
    "missing-await": [
        'run.agent("a", label="a")',
        'return run.agent("a", label="a")',
        'first = run.agent("a", label="a")\nreturn await run.agent(f"{first}", label="b")',
        'first = run.agent("a", label="a")\nreturn await run.agent(first, label="b")',
        'return await run.agent("a", label="a").strip()',
        'if run.agent("a", label="a", choice=["x", "y"]) == "x":\n    return 1',
        'return json.loads(run.agent("a", label="a"))',
        'return [run.agent(item, label="a") for item in run.items()]',
        'found = []\nfor item in run.items():\n    found.append(run.agent(item, label="a"))\nreturn "".join(found)',
        'a, b = run.parallel([run.agent("a", label="a"), run.agent("b", label="b")])',
        'return {"answer": run.await_operator("Go?")}',
        'tree = await run.worktree("w")\ntree.commit()',
        'ask = lambda text: run.agent(text, label="a")\nask("x")',
        'same = run\nsame.command(["true"], label="a")',
        'async def stage(item):\n    return run.agent(item, label="a")\nreturn await run.pipeline(["x"], stage)',
        WORK + "for item in run.items():\n    work(item)",
    ],
    "needless-await": [
        "return await run.items()",
        'return await run.parallel([await run.agent("a", label="a")])',
    ],
    "overlapping-calls": [
        'return await asyncio.gather(run.agent("a", label="a"), run.agent("b", label="b"))',
        'calls = [run.agent(item, label="a") for item in run.items()]\nreturn await asyncio.gather(*calls)',
        WORK + "return await asyncio.gather(*(work(item) for item in run.items()))",
        WORK + "return await asyncio.gather(*map(work, run.items()))",
        WORK + 'from asyncio import gather as both\nreturn await both(work("a"), work("b"))',
        WORK
        + (
            "async with asyncio.TaskGroup() as group:\n    for item in run.items():\n"
            "        group.create_task(work(item))"
        ),
        WORK + 'calls = [asyncio.wait_for(work(item), 5) for item in "ab"]\nreturn await asyncio.gather(*calls)',
    ],
    "captured-loop-variable": [
        'b = []\nfor x in run.items():\n    b = b + [lambda: run.agent(x, label="a")]\nawait run.parallel(b)',
        'b = []\nfor x in run.items():\n    b = [*b, lambda: run.agent(x, label="a")]\nawait run.parallel(b)',
        'b = []\nfor x in run.items():\n    b.append(lambda: run.agent(x, label="a"))\n'
        "    if len(b) == 10:\n        await run.parallel(b)\n        b = []",
        'return await run.parallel([lambda: run.agent(item, label="a") for item in run.items()])',
        'return await run.parallel(lambda: run.agent(item, label="a") for item in run.items())',
        (
            'all = []\nfor item in run.items():\n    all.append(lambda: run.agent(item, label="a"))\n'
            "await run.parallel(all)"
        ),
        (
            'all = []\nfor n in range(3):\n    ask = f"{n}"\n'
            '    all += [lambda: run.agent(ask, label="a")]\nawait run.parallel(all)'
        ),
        """
        branches = []
        for item in run.items():
            async def one():
                return await run.agent(item, label="a")
            branches.append(one())
        return await run.parallel(branches)
        """,
        'await run.parallel([run.pipeline(["x"], lambda i: run.agent(i + tone, label="a")) for tone in "ab"])',
    ],
    "missing-label": ['await run.agent("a")', 'await run.try_agent("a", title="a")', 'await run.command(["true"])'],
    "duplicate-label": [
        'await run.agent("a", label="x")\nawait run.agent("b", label="x")',
        'NAME = "x"\nawait run.try_agent("a", label=NAME)\nawait run.command(["true"], label="x")',
    ],
    "unknown-method": ['await run.agnet("a", label="a")', "return run.project_root"],
    "unknown-option": [
        'await run.agent("a", label="a", choices=["x", "y"])',
        "await run.pipeline([], str, concurency=2)",
        'run.publish_artifact("a", "b", main=True)',
    ],
    "bad-argument": [
        'await run.agent("a", label="a", tools="shell")',
        'await run.agent("a", label="a", choice=["only"])',
        'await run.agent("a", label="a", choice=["x", "y"], output=int)',
        'await run.agent("a", label=" ")',
        'await run.command("git status", label="a")',
        'await run.pipeline("abc", str)',
        "await run.pipeline({1, 2}, str)",
        'await run.invoke_workflow("child")',
        'run.log("a", "b")',
        "return run.workspace_dir()",
    ],
    "unrecorded-clock": [
        'await run.agent(f"It is {time.time()}", label="a")',
        "from datetime import datetime as when\nreturn when.now()",
        "stamp = datetime.date.today()",
        'run.log(await run.agent(f"{time.time() - 5}", label="a"))',
        "loop = asyncio.get_running_loop()\nreturn loop.time()",
        'began = time.monotonic()\nawait run.agent(f"{time.monotonic() - began}", label="a")',
    ],
    "unrecorded-randomness": [
        "return random.choice(run.items())",
        "return str(uuid.uuid4())",
        "return random.Random().random()",
        "from pydantic import Field\nreturn Field(default_factory=uuid.uuid4)",
        'random.seed(1)\nawait run.pipeline(["x"], lambda item: run.agent(random.choice(item), label="a"))',
        'rng = random.Random(1)\nawait run.pipeline(["x"], lambda item: run.agent(rng.choice(item), label="a"))',
        "from secrets import token_hex\nreturn token_hex()",
    ],
    "syntax-error": ["return (", 'def plain():\n    await run.agent("a", label="a")'],
}

ACCEPTED = [
    'first = run.agent("a", label="a")\nreturn await first',
    'return await run.parallel([run.agent("a", label="a"), lambda: run.agent("b", label="b")])',
    (
        'calls = {key: run.agent(key, label="a") for key in "ab"}\n'
        "return await run.parallel(calls.values(), keys=list(calls))"
    ),
    (
        'calls = []\nfor item in run.items():\n    calls.append(run.agent(item, label="a"))\n'
        "return await run.parallel(calls)"
    ),
    'for call in [run.agent("a", label="a"), run.agent("b", label="b")]:\n    await call',
    'return await (run.agent("a", label="a") if text else run.agent("b", label="b"))',
    'return await asyncio.wait_for(run.agent("a", label="a"), 5)',
    'async def twice(call):\n    return 2 * await call\nreturn await twice(run.agent("a", label="a"))',
    'def ask(item):\n    return run.agent(item, label="a")\nreturn await run.pipeline(run.items(), ask)',
    'import tenacity\nreturn await tenacity.wrap(run.agent("a", label="a"))',
    "async def numbers():\n    yield 1\nreturn [n async for n in numbers()]",
    "async def nap():\n    await asyncio.sleep(0)\nawait asyncio.gather(nap(), nap())",
    'return await run.parallel([lambda item=item: run.agent(item, label="a") for item in run.items()])',
    'return await run.parallel([functools.partial(run.agent, item, label="a") for item in run.items()])',
    'for tone in "ab":\n    await run.pipeline(run.items(), lambda item: run.agent(item + tone, label="a"))',
    (
        'for n in range(2):\n    both = []\n    both.append(lambda: run.agent(f"{n}", label="a"))\n'
        "    await run.parallel(both)"
    ),
    'return [sorted(run.items(), key=lambda row: row[column]) for column in "ab"]',
    'options = {"label": "a"}\nawait run.agent("a", **options)',
    'for n in range(3):\n    await run.agent("a", label=f"try-{n}")\n    await run.agent("b", label="same")',
    'await run.agent(prompt="a", label="a", tools=None, timeout=1.5, ask=True, choice=("x", "y"), fallback="x")',
    'kinds = ["a"]\nkinds.append("b")\nawait run.agent("a", label="a", choice=kinds)',
    'return run.prompt_file("p.md", anything=1), run.workspace_dir / "x", run.check_source("a.py", "standard")',
    'from subprocess import run as call\nimport other\nother.agent("no label")\nreturn call(["true"])',
    "return [run.agent() for run in json.loads(text)]",
    'run.phase("any phase, when none is declared")',
    "return run.now() - datetime.timedelta(days=1), random.Random(run.random()).choice([1, 2]), random.Random(7)",
    'began = time.time()\nrun.log(f"It took {time.time() - began:.1f} s")',
    "await asyncio.sleep(random.uniform(0, 1))\nreturn time.gmtime(0), uuid.uuid5(uuid.NAMESPACE_DNS, text)",
    'run.log(time.strftime("%H"))',
    "async with asyncio.timeout_at(asyncio.get_running_loop().time() + 5):\n    pass",
    'random.seed(1)\nasync def one():\n    await run.agent(random.choice("ab"), label="a")\nawait one()',
    'async def one(x):\n    rng = random.Random(x)\n    await run.agent(rng.choice(x), label="a")\n'
    "await run.pipeline(run.items(), one)",
    'b = []\nfor x in run.items():\n    b = b + [run.agent(x, label="a")]\nawait run.parallel(b)',
    "return time.time()  # fanfold: ignore[unrecorded-clock]",
]


@pytest.mark.parametrize(("code", "body"), [(code, body) for code, bodies in REFUSED.items() for body in bodies])
def test_a_mistake_is_an_error_with_a_remedy(code, body):
    verdict = check(source(body))
    assert {(found.code, found.severity) for found in verdict.diagnostics} == {(code, "error")}
    assert not verdict.ok
    assert all(found.remedy for found in verdict.diagnostics)


@pytest.mark.parametrize("body", ACCEPTED)
def test_ordinary_python_passes(body):
    assert check(source(body)).diagnostics == ()


@pytest.mark.parametrize(
    "helper",
    [
        'async def helper(given):\n    await given.agent("a")',
        (
            'async def helper(_):\n    pass\nasync def other(r: "Run"):\n    await r.agent("a")\n'
            "from orchestrator import Run"
        ),
        """
class Desk:
    def __init__(self, run: Run):
        self.run = run
    async def ask(self):
        await self.run.agent("a")
helper = Desk
""",
    ],
)
def test_the_run_is_followed_into_helpers(helper):
    assert codes(source("await helper(run)", head=f"{LOOSE_HEAD}\n{helper}")) == ["missing-label"]


def test_what_a_workflow_uses_of_its_helpers_is_checked(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "clock.py").write_text(
        "import time\nfrom .. import ask\ndef stamp():\n    return time.time()\n"
    )
    (tmp_path / "ask.py").write_text(
        'import uuid\nasync def one(run):\n    await run.agent("a")\ndef spare():\n    return uuid.uuid4()\n'
    )
    (tmp_path / "flow.py").write_bytes(source("from .lib.clock import ask, stamp\nreturn stamp(), await ask.one(run)"))
    found = [(one.line, one.code, one.message.partition(":")[0]) for one in check(tmp_path / "flow.py").diagnostics]
    assert found == [(6, "unrecorded-clock", "In lib/clock.py, line 4"), (6, "missing-label", "In ask.py, line 3")]


def test_a_clock_counts_only_where_a_run_can_reach_it():
    head = (
        f"{LOOSE_HEAD}\ndef stamp():\n    return time.time()\nif __name__ == '__main__':\n"
        "    print(stamp(), time.time())"
    )
    assert codes(source("return 1", head=head)) == []
    assert codes(source("return stamp()", head=head)) == ["unrecorded-clock"]
    assert codes(source("return 1", head=f"{LOOSE_HEAD}\nTODAY = datetime.date.today()")) == ["unrecorded-clock"]


PHASES = [
    ('["a", "b"]', "a b", [], True),
    ('["a"]', "a b", ["undeclared-phase"], False),
    ('["a"]', "a A", ["undeclared-phase"], False),
    ('["a", "a"]', "a", ["duplicate-phase"], False),
    ('["a", "b"]', "a", ["unused-phase"], True),
    ('["a", "b"]', "b a", ["phase-order"], True),
    ("list(text)", "a", [], True),
]


@pytest.mark.parametrize(("declared", "entered", "expected", "ok"), PHASES)
def test_phases(declared, entered, expected, ok):
    data = source(
        "\n".join(f"run.phase({name!r})" for name in entered.split()), decorator=f"@workflow(phases={declared})"
    )
    assert (codes(data), check(data).ok) == (expected, ok)


DECLARATIONS = [
    (b"print('no workflow')", "no-workflow"),
    (source("pass", head="from prefect import workflow"), "no-workflow"),
    (source("pass") + source("pass"), "bad-declaration"),
    (source("pass").replace(b"async def", b"def"), "bad-declaration"),
    (source("pass", parameters="run, text, more"), "bad-declaration"),
    (source("pass", decorator='@workflow("Does it")'), "bad-declaration"),
    (source("pass", decorator='@workflow(profile="strict")'), "bad-declaration"),
    (source("pass", decorator='@workflow(profile="stan" + "dard")'), "bad-declaration"),
    (source("pass", decorator='@workflow(name="x")'), "unknown-option"),
    (b"\xff\xfe\x00x", "syntax-error"),
    (b"x = 1\0", "syntax-error"),
    (b"# coding: hex\nx = 1", "syntax-error"),
    (b"#" * (MOST_BYTES + 1), "too-large"),
    (b"x = " + b"1 + " * 300 + b"1", "too-deep"),
    (b"x = " + b"1 + " * 100_000 + b"1", "too-deep"),
    (b"x = " + b"-" * 100_000 + b"1", "too-deep"),
    (Path("/no/such/file.py"), "unreadable"),
]


@pytest.mark.parametrize(("data", "code"), DECLARATIONS, ids=range(len(DECLARATIONS)))
def test_a_file_that_could_not_be_a_workflow(data, code):
    assert codes(data) == [code]


def test_a_file_of_the_largest_size_passes():
    assert check(source("pass").ljust(MOST_BYTES, b"#")).ok


def test_thousands_of_calls_may_share_a_variable():
    body = "".join(f'call = run.agent("a", label="{n}")\nawait call\n' for n in range(3000))
    assert codes(source(body)) == []


def test_every_code_has_an_example():
    shown = {*REFUSED, *(code for _, code in DECLARATIONS), *(code for case in PHASES for code in case[2])}
    assert shown | set(test_profiles.REFUSED) == set(get_args(Code))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("latin-1", "\r")])
def test_spans_count_characters_from_one(encoding, newline):
    text = source('\f\nawait run.agent("ééé", label="a", modle="x")', head="from orchestrator import *").decode()
    lines = ["# coding: latin-1" if encoding == "latin-1" else "#\f", *text.split("\n")]
    data = newline.join(lines).encode(encoding)
    verdict = check(data)
    [found] = verdict.diagnostics
    assert lines[found.line - 1][found.column - 1 : found.end_column - 1] == 'modle="x"'
    assert found.remedy == "Did you mean model?"
    assert verdict.sha256 == hashlib.sha256(data).hexdigest()


def test_an_unknown_profile_is_refused():
    with pytest.raises(Refused, match="standard, orchestration-only, dataflow"):
        check(source("pass"), "strict")


def test_the_standard_library_raises_no_false_error():
    library = Path(sysconfig.get_path("stdlib"))
    paths = [*sorted(library.glob("[a-m]*.py")), *sorted(library.glob("asyncio/*.py"))]
    assert len(paths) > 50
    for number, path in enumerate(paths):
        assert codes(path) == ["no-workflow"], path
        if number % 8 < len(PROFILES) and path.stat().st_size < 30_000:
            assert not check(path.read_bytes() + b"\n" + source("pass"), PROFILES[number % 8]).ok, path
