"""The back ends' contract, with the real agents."""

from tests.programs.test_contract import *  # noqa: F403
