"""Drawing a workflow, and bounding its calls."""

import html
import re

import pytest

from evidence.project import Project
from orchestrator import Refused
from orchestrator.authoring.graph import graph_of
from orchestrator.authoring.graph.mermaid import mermaid
from orchestrator.authoring.graph.outline import outline
from tests.authoring.support import source

CALL = 'await run.agent(text, label="a")'
WORK = 'async def work(item):\n    return await run.agent(item, label="work")\n'


@pytest.fixture
def graph(tmp_path):
    def of(body, name="flow.py"):
        (tmp_path / name).write_bytes(source(body))
        return graph_of(Project(tmp_path), tmp_path / name)

    return of


@pytest.mark.parametrize(
    ("body", "most"),
    [
        ("return 1", "0"),
        (f"if text:\n    {CALL}\n    {CALL}\nelse:\n    {CALL}\n{CALL}", "3"),
        (f"if text:\n    {CALL}\n    return\n{CALL}", "1"),
        (f"LIMIT = 3\nfor n in range(1, LIMIT + 1):\n    for m in 'ab':\n        {CALL}", "6"),
        (f"for n in range(3):\n    {CALL}\n    if n + 1 == 3:\n        break\n    {CALL}", "5"),
        (f"for n in range(1000):\n    {CALL}\n    if text:\n        {CALL}\n        return", "1,001"),
        (f"for n in range(3):\n    n = 0\n    if n == 0:\n        {CALL}", "3"),
        (f"try:\n    return {CALL}\nexcept CallFailed:\n    {CALL}\nfinally:\n    {CALL}", "3"),
        (f"with text:\n    raise KeyError\n{CALL}", "1"),
        (f"for n in 'a':\n    try:\n        return\n    finally:\n        break\n{CALL}", "1"),
        (f"for n in 'ab':\n    {CALL}\n    for m in text:\n        pass\n    else:\n        continue\n    return", "2"),
        (f"match text:\n    case 'a':\n        {CALL}\n        return\n{CALL}\n{CALL}", "2"),
        (WORK + f"await run.pipeline(run.items(), work, str.strip, work)\n{CALL}", "2 * items + 1"),
        (WORK + "await run.pipeline(await run.pipeline(run.items(), work), work)", "2 * items"),
        (WORK + "await run.pipeline(run.items(), lambda a: run.pipeline(run.items(), work))", "items * items"),
        (WORK + "await run.pipeline(text.split()[:5], functools.partial(work))", "5"),
        (WORK + "await run.parallel([work(1), *(lambda n=n: work(n) for n in range(4))])", "5"),
        (
            WORK
            + "all = []\nfor item in run.items():\n    all.append(lambda i=item: work(i))\nawait run.parallel(all)",
            "items",
        ),
        (WORK + "one = work(1)\nawait run.parallel([one, work(2)])", "2"),
        (WORK + "all = [1]\nall.append(2)\nreturn [await work(n) for n in all]", "2"),
        ('await run.fusion(text, members=["a", "b"], judge="c")\nawait run.await_operator("Go?")', "3"),
        ('await run.invoke_workflow("reflection", key="k")', "3"),
        (f"while text:\n    {CALL}", None),
        (f"for line in text.split():\n    {CALL}", None),
        (f"all = [1]\nfor n in all:\n    all.append(n)\n    {CALL}", None),
        (f"async def again():\n    {CALL}\n    await again()\nawait again()", None),
        ("from .other import helper\nawait helper(run)", None),
        (WORK + "from .other import retry\nawait retry(work)", None),
        (WORK + "await {'a': work}[text](1)", None),
        (WORK + "stage = work if text else str\nawait run.pipeline([1], stage)", None),
        ("from .other import retry\nawait retry(run.agent)", None),
        ("from .other import stage\nawait run.pipeline([1], functools.partial(stage, run))", None),
        (f"from tenacity import retry\n@retry\n{WORK}await work(1)", None),
        ('await run.invoke_workflow(text, key="k")', None),
        ('await run.invoke_workflow("flow.py", key="k")', None),
    ],
)
def test_the_worst_case(graph, body, most):
    assert graph(body).most_calls.formula == most


def test_a_childs_items_are_those_that_it_is_given(graph):
    graph(WORK + f"await run.pipeline(run.items(), work)\n{CALL}", "child.py")
    found = graph('for n in range(2):\n    await run.invoke_workflow("child.py", key=n, items=run.items() + [1])')
    assert found.most_calls.formula == "2 * items + 4"


def test_helpers_that_multiply_are_refused_and_not_drawn_for_ever(graph):
    helpers = [f"async def f{n + 1}():\n    await f{n}()\n    await f{n}()" for n in range(40)]
    with pytest.raises(Refused, match="too many steps"):
        graph("\n".join([f"async def f0():\n    {CALL}", *helpers, "await f40()"]))


def test_lists_that_double_are_refused_too(graph):
    lists = [f"all{n + 1} = all{n} + all{n}" for n in range(40)]
    with pytest.raises(Refused, match="too many steps"):
        graph("\n".join([WORK, "all0 = []", *lists, "await run.parallel(all40)"]))


SHAPE = """
for turn in range(2):
    await run.parallel([run.agent(text, label="a"), run.command(["true"], label="b")])
    if await run.await_operator("Go?") == "yes":
        break
"""


def test_the_outline(graph):
    assert outline("flow", graph(SHAPE).steps).splitlines() == [
        "flow",
        "└─ for turn in range(2), at most 2 times",
        "   ├─ parallel",
        "   │  ├─ agent a",
        "   │  └─ command b",
        "   ├─ ask the operator",
        "   └─ if await run.await_operator('Go?') == 'yes'",
        "      └─ leave the loop",
    ]


def test_the_flowcharts_arrows(graph):
    chart = mermaid("flow", graph(SHAPE).steps)
    words = dict(re.findall(r'^ +(n\d+)[^\w ]+"(\w+(?: [ab]\b)?)', chart, re.MULTILINE))
    arrows = {
        (words[tail], text, words[head]) for tail, text, head in re.findall(r'(n\d+) -->(?:\|"(.*)"\|)? (n\d+)', chart)
    }
    assert arrows == {
        ("flow", "", "for"),
        ("for", "turn", "parallel"),
        ("parallel", "", "agent a"),
        ("parallel", "", "command b"),
        ("agent a", "", "join"),
        ("command b", "", "join"),
        ("join", "", "ask"),
        ("ask", "", "await"),
        ("await", "no", "for"),
        ("await", "yes", "return"),
        ("for", "no turn left", "return"),
    }


def test_a_label_stays_text_in_mermaid(graph):
    label = '"] --> x\n%%{init}%% <b>`a`</b> #1; __a__ fa:fa-x $$x$$'
    [line] = [
        line
        for line in mermaid("flow", graph(f"await run.agent(text, label={label!r})").steps).splitlines()
        if "agent" in line
    ]
    inside = re.fullmatch(r' +n2\["([\w #;/:()-]*)"\]', line)[1]
    assert not re.search(r"__|fa:", inside)
    assert html.unescape(inside.replace("#", "&#")) == f"agent {' '.join(label.split())}"
