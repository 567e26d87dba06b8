import os
from contextlib import closing

import pytest

from tests.support import forking
from tests.support.model_server import ModelServer
from tests.support.sandbox import KEY, Redis, Sandbox


@pytest.fixture(autouse=True)
def _nobodys_settings(monkeypatch, tmp_path_factory):
    """For tests that call `launch` in this process."""
    for name in [name for name in os.environ if name.startswith("FANFOLD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "no-settings"))


@pytest.fixture
def fanfold(tmp_path):
    with closing(Sandbox(tmp_path, forks=forking.ENABLED)) as sandbox:
        yield sandbox


@pytest.fixture
def server(fanfold):
    """The sandbox's default model."""
    with closing(ModelServer()) as server:
        fanfold.use(server)
        yield server


@pytest.fixture
def broker(fanfold):
    return Redis(fanfold)


@pytest.fixture(params=["embedded", "workers"])
def place(request):
    return ["--embedded"] if request.param == "embedded" else ["--workers", "2"]
