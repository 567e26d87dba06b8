"""What only the `command` back end does."""

import pytest

from tests.programs.agent import PROMPT

pytestmark = pytest.mark.parametrize("api", ["command"])


def use_shell(agent, script, **settings):
    agent.set(command=["sh", "-c", f"echo once >> starts.txt; {script}"], **settings)


def starts(agent):
    return agent.sandbox.read("starts.txt").count("once")


def test_its_name_is_its_command_line_and_its_output_is_the_answer_exactly(agent):
    agent.set(name="sh -c 'cat; echo; echo aside >&2'", command=None)
    called = agent.call(tools=None)
    assert (called.value, called.effect, called.usage.cost) == (f"{PROMPT}\n", True, None)


def test_one_that_only_reads_takes_no_permit_and_is_tried_again(agent):
    use_shell(agent, "test $(wc -l < starts.txt) = 2 && echo fine", read_only=True)
    called = agent.call(tools=None)
    assert (called.value, called.effect, starts(agent)) == ("fine\n", False, 2)


def test_one_that_may_write_and_fails_waits_for_a_person(agent):
    use_shell(agent, "echo half; echo broke >&2; exit 3")
    called = agent.call()
    assert (called.cause, called.told("stdout")) == ("unconfirmed", "half\n")
    assert "exited with 3: broke" in called.message
    assert (agent.resume().cause, starts(agent)) == ("unconfirmed", 1)


def test_a_correction_does_not_repeat_its_effect(agent):
    use_shell(agent, "echo maybe")
    called = agent.call(choice=["yes", "no"], fallback="no")
    assert (called.value, called.fallback, starts(agent)) == ("no", True, 1)


def test_a_timeout_ends_it(agent):
    use_shell(agent, "sleep 987", read_only=True)
    assert agent.call(tools=None, timeout=0.1, retries=0).cause == "timeout"
