"""`agent(ask=True)`."""

import pytest

from tests.support.flows import RESUME, RUN
from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.support.terminal import Terminal

ASKING = 'return await run.pipeline(run.items(), lambda item: run.agent(item, label="work", ask=True))'


@pytest.fixture(autouse=True)
def _curious_model(fanfold, server):
    def script(ask):
        questions = [{"question": f"Colour of {ask.prompt}?", "options": ["red", "blue"]}]
        questions += [{"question": f"Name of {ask.prompt}?"}]
        return ask.tool_results[0] if ask.tool_results else Reply(tools=[("ask_operator", {"questions": questions})])

    server.script = script
    fanfold.workflow(ASKING)


def test_children_on_two_workers_ask_through_a_terminal_with_a_decline_and_a_ctrl_c(fanfold, server, broker):
    fanfold.items(["a", "b", "c"])
    for _ in range(2):
        fanfold.worker(broker, "--slots", "2")
    terminal = Terminal(fanfold, *RUN, "--broker", broker.url)
    asked = []
    for colour, name in (("2", "Ada"), ("/decline", "Bo")):
        asked.append(terminal.expect(r"Colour of (\w)\?.*?Type an option")[1])
        terminal.type(f"{colour}\n")
        between = terminal.expect(rf"(.*?)Name of {asked[-1]}\?.*?Type your answer")[1]
        assert "Colour of" not in between
        terminal.type(f"{name}\n")
    terminal.expect(r"Colour of \w\?.*?Type an option")
    until(lambda: fanfold.status()["calls"]["completed"] == 2)
    assert "calls/s" not in terminal.text[terminal.text.rindex("Colour of") :]
    terminal.type("\x03")
    terminal.wait(130)
    assert len(list(fanfold.run_dir().glob("runtime/workers/*"))) == 2
    assert "Answer: blue" in fanfold("calls", "last", f"work:{asked[0]}").out
    assert "declined" in fanfold("calls", "last", f"work:{asked[1]}").out
    assert "for the operator's answer" in fanfold("logs").out
    terminal = Terminal(fanfold, *RESUME)
    for text in ("red", "Cy"):
        terminal.expect("Type ")
        terminal.type(f"{text}\n")
    terminal.wait(0)
    assert [server.counts[item] for item in asked] == [2, 2]


def test_a_live_question_can_be_answered_from_another_command(fanfold):
    fanfold.items(["a"])
    running = fanfold.start(*RUN, "--operator")
    until(lambda: "--question live-2" in running.err)
    fanfold("continue", "--question", "live-1", "--answer", "green", code=2)
    fanfold("continue", "--question", "live-1", "--answer", "red")
    fanfold("continue", "--answer", "Ada")
    assert running.wait(0).json == ["Question: Colour of a?\nAnswer: red\n\nQuestion: Name of a?\nAnswer: Ada"]


def test_the_wait_counts_against_the_timeout(fanfold):
    fanfold.items(["a"])
    fanfold(*RUN, "--operator", "--timeout", "8", code=1)
    assert fanfold.result()["failure"]["cause"] == "timeout"


def test_with_no_operator_it_is_refused_before_any_call(fanfold, server):
    fanfold.items(["a"])
    assert "--operator" in fanfold(*RUN, code=2).err
    fanfold.workflow(ASKING.replace("ask=True", "ask=bool(item)"))
    assert "--operator" in fanfold(*RUN, code=1).err
    assert server.total == 0
