from pathlib import Path

import pytest

from tests.programs.agent import write_stand_ins
from tests.programs.conftest import agent  # noqa: F401

INSTALLED = Path(__file__).parents[2] / ".live"


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    """So that an agent which ignored its settings could still reach nobody."""
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        pytest.exit("These tests need a network with only loopback. Run them with: make test-live", 2)


@pytest.fixture(scope="session")
def executables(tmp_path_factory):
    """`command` has no real program of its own, and keeps its stand-in."""
    folder = write_stand_ins(tmp_path_factory.mktemp("agents"))
    for real in (INSTALLED / "bin").iterdir():
        (folder / real.name).unlink()
        (folder / real.name).symlink_to(real)
    return folder
