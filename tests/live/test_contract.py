"""The back ends' contract, with the real agents."""

from tests.programs.provider import Reply
from tests.programs.test_contract import *  # noqa: F403
from tests.programs.test_contract import APPEND, coding_agents


@coding_agents
def test_an_exhausted_quota_is_waited_out_without_using_a_retry(agent):
    """Not in CI, since the pause takes seconds."""
    no_credit = Reply("Your credit balance is too low to access the Anthropic API.", status=400)
    quota = no_credit if agent.api == "claude-code" else Reply("No quota", status=429, code="insufficient_quota")
    assert agent.call(APPEND, quota, "done", tools="all", retries=0).value == "done"
    assert agent.sandbox.read("effects.txt") == "once\n"
