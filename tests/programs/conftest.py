import os
from contextlib import closing

import pytest

from tests.programs.agent import EXECUTABLES, Agent, write_stand_ins
from tests.programs.provider import Provider
from workers.tools import reaper


@pytest.fixture(scope="session")
def executables(tmp_path_factory):
    return write_stand_ins(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture
def agent(api, executables, fanfold, monkeypatch):
    """Calls that are launched in this process get the sandbox's environment, and nothing else."""
    # Processes that outlast a test must not start with its environment, or the sandbox would end them as its own.
    reaper.new_mark()
    fanfold.forks = False
    with closing(Provider()) as provider:
        agent = Agent(api, fanfold, provider, executables / EXECUTABLES[api])
        for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in fanfold.env.items():
            monkeypatch.setenv(name, value)
        yield agent
