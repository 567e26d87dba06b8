"""The checker, the catalog and the graph read any source without a traceback or a hang, and the bound is a bound."""

import ast
import copy
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest

from evidence.project import Project
from orchestrator import Refused, launch, packaged
from orchestrator.authoring.checker import PROFILES, check
from orchestrator.authoring.graph import graph_of
from orchestrator.authoring.graph.mermaid import mermaid
from orchestrator.authoring.graph.outline import outline
from orchestrator.authoring.listing import entry_of
from tests.authoring import test_checker
from tests.authoring.support import source
from tests.fuzz.damage import damaged

BODIES = [*test_checker.ACCEPTED, *(body for bodies in list(test_checker.REFUSED.values())[:-1] for body in bodies)]
SOURCES = [*map(source, BODIES), *map(Path.read_bytes, sorted(Path(packaged.__file__).parent.rglob("[!_]*.py")))]
PIECES = [b"(", b")", b"\n", b"\f", b"\r", b"*", b"await ", b"lambda: ", b"run", b"\\ud800", "é".encode(), b"9" * 5000]
ODD = (
    "0x" + "f" * 4000,
    "'\\ud800'",
    "1e999",
    "...",
    "b''",
    "range()",
    "range(0, 9, 0)",
    "[*run]",
    "{**run}",
    "(run := 1)",
)
# Each line names the one before it, twice where it can.
CHAINS = [
    "{new} = {old} + {old}",
    "{new} = [*{old}, *{old}]",
    "{new} = [{old}, {old}]",
    "{new} = {old} if {old} else {old}",
    "{new} = {old} * {old}",
    "{new} = f'{{{old}}}{{{old}}}'",
    "{new} = [x for x in {old} for y in {old}]",
    "{new} = functools.partial({old}, {old})",
    "{new} = lambda: run.parallel([{old}, {old}])",
    "def {new}(a):\n    return {old}(a) + {old}(a)",
    "async def {new}(a):\n    await run.pipeline(a, {old}, {old})",
    "{new} = []\n{new}.extend({old})\n{new}.extend({old})",
    "{new} = run.pipeline({old}, {old})",
]
NESTINGS = ["for n in range(2):", "if text:", "while text:", "async def f():", "for n in []:", "with text:"]


@pytest.fixture
def read(tmp_path):
    def read(random, data):
        path = tmp_path / "flow.py"
        path.write_bytes(data)
        str(check(path, random.choice([None, *PROFILES]))).encode()
        entry_of(Project(tmp_path), str(path))
        with suppress(Refused):
            steps = graph_of(Project(tmp_path), path).steps
            (outline("flow", steps) + mermaid("flow", steps)).encode()

    return read


def grafted(random, data):
    """With a few statements or expressions replaced by others, of this source or of another."""
    tree = ast.parse(data)
    donors = [*ast.walk(tree), *ast.walk(ast.parse(random.choice(SOURCES))), *ast.walk(ast.parse(random.choice(ODD)))]
    parts = [node for node in ast.walk(tree) if isinstance(node, ast.expr | ast.stmt)]
    grafts = {}
    for node in random.choices(parts, k=random.choice([1, 2, 6])):
        kind = ast.expr if isinstance(node, ast.expr) else ast.stmt
        grafts[node] = copy.deepcopy(random.choice([donor for donor in donors if isinstance(donor, kind)]))

    class Grafting(ast.NodeTransformer):
        def visit(self, node):
            return grafts.get(node) or self.generic_visit(node)

    with suppress(ValueError, AssertionError):  # not every tree can be written
        return ast.unparse(Grafting().visit(tree)).encode(errors="backslashreplace")
    return data


def test_mutated_sources(fuzz, read):
    def case(random):
        data = random.choice(SOURCES)
        read(random, damaged(random, data, PIECES) if random.random() < 0.2 else grafted(random, data))

    fuzz(case, quick=100)


def test_sources_that_multiply_or_nest(fuzz, read):
    def case(random):
        forms, length = random.sample(CHAINS, random.choice([1, 1, 2])), random.choice([3, 45, 400])
        first = random.choice(["[text]", "2", "text", 'lambda: run.agent(text, label="a")', f"v{length}"])
        lines = [f"v0 = {first}", *(random.choice(forms).format(new=f"v{n + 1}", old=f"v{n}") for n in range(length))]
        use = random.choice(["run.parallel(V)", "run.pipeline(V, V)", "V(text)", "run.agent(V, label=V, choice=V)"])
        body = f"for turn in {random.choice(['V', 'range(V)'])}:\n    await {use}".replace("V", f"v{length}")
        for _ in range(random.choice([0, 2, 18, 95])):
            body = f"{random.choice(NESTINGS)}\n{textwrap.indent(body, ' ')}"
        read(random, source("\n".join([*lines, body])))

    fuzz(case, quick=8)


def statement(random, depth, in_loop=False):
    def block(in_loop=in_loop):
        inner = (statement(random, depth - 1, in_loop) for _ in range(random.choice([1, 2])))
        return textwrap.indent("\n".join(inner), "    ")

    call, name = 'await run.agent("x", label="a")', f"f{random.randrange(10**9)}"
    if not depth:
        return random.choice([call, call, call, "return", "raise KeyError", *["break", "continue"] * in_loop])
    listed = random.choice(["run.items()", "range(3)", "[1, *run.items()]", "run.items()[:1]", "[]", "range(3, 0, -2)"])
    test = random.choice(["text", "not text", "run.random() < 0.5", *["n == 1", "n != 0 and text"] * in_loop])
    group = random.choice(
        [
            f"await {name}()",
            f'await run.pipeline({listed}, {name}, {name}, on_failure="collect")',
            f'await run.parallel([{name}, *({name}(n) for n in {listed})], on_failure="collect")',
        ]
    )
    return random.choice(
        [
            lambda: f"if {test}:\n{block()}\nelse:\n{block()}",
            lambda: f"for n in {listed}:\n{block(True)}\nelse:\n{block()}",
            lambda: f"try:\n{block()}\nexcept KeyError:\n{block()}\nfinally:\n{block()}",
            lambda: f"with suppress(KeyError):\n{block()}",
            lambda: f"async def {name}(_=0):\n{block(False)}\n{group}",
            lambda: statement(random, 0, in_loop),
        ]
    )()


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_no_run_makes_more_calls_than_its_worst_case(fuzz, tmp_path):
    def case(random):
        body = "\n".join(["from contextlib import suppress", *(statement(random, 3) for _ in "ab")])
        (path := tmp_path / "flow.py").write_bytes(source(body))
        terms = graph_of(Project(tmp_path), path).most_calls.terms
        made = launch(path, project=tmp_path, model="echo", items=["a", "b"], input=random.choice(["", "text"]))
        assert made.replay.fresh_calls <= sum(term * 2**power for power, term in enumerate(terms)), body

    fuzz(case, quick=20)
