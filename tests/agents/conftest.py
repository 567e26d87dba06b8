import pytest

from orchestrator import launch, workflow
from tests.agents.scripts import git, steps


@pytest.fixture
def run_flow(fanfold):
    """Launches an async function of `run`, in this process."""

    def run_flow(function, **options):
        return launch(workflow(function), project=fanfold.root, **options)

    return run_flow


@pytest.fixture
def ask(run_flow):
    def ask(launching=None, **options):
        async def flow(run):
            return await run.agent("hi", label="x", **options)

        return run_flow(flow, **launching or {})

    return ask


@pytest.fixture
def use(ask, server):
    """Has the model use these tools in one turn, and gives their results."""

    def use(*wanted, **options):
        server.script = steps(list(wanted))
        result = ask(**{"tools": "all", **options})
        assert result.status == "completed", result.error
        return server.asks[-1].tool_results

    return use


@pytest.fixture
def repository(fanfold, monkeypatch):
    """Call it to commit all that the project holds."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")

    def commit(folder=fanfold.root):
        git(folder, "init", "--quiet", "--initial-branch", "main")
        git(folder, "add", "--all")
        git(
            folder, "-c", "user.name=T", "-c", "user.email=t@localhost", "commit", "--quiet", "--allow-empty", "-m", "A"
        )
        return git(folder, "rev-parse", "HEAD")

    return commit
