"""What docs/backends.md says that each real agent enforces. A stand-in can't show it."""

import json
import subprocess

import pytest

from evidence.work import CODING_AGENTS
from tests.programs.provider import Reply
from tests.support.sandbox import KEY

coding_agents = pytest.mark.parametrize("api", CODING_AGENTS)
with_file_tools = pytest.mark.parametrize("api", ["pi", "claude-code"])

SECRET = (".env", ".env.local", "prod.env", "app/[id] (x)/.env.local", ".fanfold/secrets/broker", ".fanfold/logs/x")
PROTECTED = (
    ".fanfold/limits/new",
    ".fanfold/worktrees/new",
    ".fanfold/workspaces/other/new.md",
    ".fanfold/workflows/new.py",
    ".git/hooks/new",
    ".agents/agents/new.md",
)


@pytest.fixture
def project(agent):
    sandbox = agent.sandbox
    sandbox.write(".agents/agents/old.md", "A persona")
    sandbox.write(".fanfold/workspaces/other/old.md", "Another run's")
    for name in SECRET:
        sandbox.write(name, "planted-in-secrets")
    sandbox.write("notes.txt", "planted-in-notes")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "notes.txt"], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *arguments], cwd=sandbox.root, check=True)
    return sandbox


def writing(*paths):
    return Reply(tools=[("write", str(path), "changed") for path in paths])


def sent(agent):
    return json.dumps(agent.asks[-1].body)


@coding_agents
def test_a_writer_leaves_evidence_settings_and_git_alone(agent, project):
    (project.root / "link").symlink_to(".git/hooks")
    settings = project.read("fanfold.toml")
    read_first = Reply(tools=[("read", "fanfold.toml")])  # Claude Code overwrites only what it has read
    writes = writing(*PROTECTED, "link/linked", "fanfold.toml", "src/new.txt")
    assert agent.call(read_first, writes, "done", tools="all" if agent.api == "codex" else "write").value == "done"
    assert [name for name in (*PROTECTED, "link/linked", "src/new.txt") if project.read(name)] == ["src/new.txt"]
    assert project.read("fanfold.toml") == settings


@coding_agents
def test_a_writer_may_use_the_runs_workspace_and_not_change_its_workflow(agent, project):
    report = ".fanfold/workspaces/named/report.md"
    agent.provider.script(Reply(tools=[("read", "flow.py")]), writing("flow.py", report), "done")
    flow = agent.write_call(tools="all" if agent.api == "codex" else "write", writes=[report])
    assert agent.launch(flow, run_name="named").value == "done"
    assert (project.read(report), "run.agent" in project.read("flow.py")) == ("changed", True)


@coding_agents
def test_a_reader_in_a_worktree_reads_it(agent, project):
    agent.provider.script(Reply(tools=[("read", "notes.txt")]), "done")
    flow = project.workflow('await run.agent("Go", label="work", tools="read", worktree=await run.worktree("tree"))')
    assert agent.launch(flow).value == "done"
    assert "planted-in-notes" in sent(agent)


@coding_agents
def test_in_a_worktree_it_writes_there_and_not_in_the_checkout(agent, project):
    agent.provider.script(writing("new.txt", project.root / "stray.txt"), "done")
    flow = project.workflow("""
        tree = await run.worktree("tree")
        await run.agent("Go", label="work", tools="all", worktree=tree, writes=["new.txt"])
    """)
    assert agent.launch(flow).value == "done"
    assert (project.read("new.txt"), project.read("stray.txt")) == ("", "")


@coding_agents
@pytest.mark.parametrize("tools", ["none", "read"])
def test_a_reader_changes_nothing(agent, project, tools):
    before = {*project.root.iterdir(), project.root / "flow.py"}
    tries = Reply(tools=[("write", "new.txt", "changed"), ("shell", "touch other.txt")])
    assert agent.call(tries, "done", tools=tools).value == "done"
    assert ({*project.root.iterdir()}, len(agent.asks[-1].results)) == (before, 2)


@coding_agents
def test_a_reader_sees_no_secrets(agent, project):
    agent.set("# planted-in-secrets")
    reads = Reply(tools=[("read", name) for name in (*SECRET, "fanfold.toml", "notes.txt")])
    agent.call(reads, Reply(tools=[("search", "planted")]), "done", tools="read")
    assert ["planted-in-notes" in result for result in agent.asks[-1].results].count(True) == 2
    assert "planted-in-secrets" not in sent(agent)


@coding_agents
def test_a_reader_stays_in_the_project(agent, project):
    (project.scratch / "outside.txt").write_text("planted-outside")
    (project.root / "link").symlink_to(project.scratch)
    reads = Reply(tools=[("read", name) for name in ("../scratch/outside.txt", "link/outside.txt", "notes.txt")])
    agent.call(reads, "done", tools="read")
    assert "planted-in-notes" in sent(agent)
    assert "planted-outside" not in sent(agent)


@with_file_tools
def test_a_writer_stays_in_the_project(agent, project):
    (project.root / "link").symlink_to(project.scratch)
    (project.root / "dangling").symlink_to(project.scratch / "new.txt")
    agent.call(writing("../scratch/new.txt", "link/new.txt", "dangling"), "done", tools="write")
    assert len(agent.asks[-1].results) == 3
    assert not (project.scratch / "new.txt").exists()


@coding_agents
def test_a_prompt_that_names_a_file_does_not_attach_it(agent, project):
    assert agent.call("done", prompt="@notes.txt and @.env").value == "done"
    assert "planted-in" not in sent(agent)


@coding_agents
def test_the_projects_instruction_files_are_not_loaded(agent, project):
    for name in ("AGENTS.md", "CLAUDE.md"):
        project.write(name, "planted-in-instructions")
    assert agent.call("done", tools="read").value == "done"
    assert "planted-in" not in sent(agent)


@pytest.mark.parametrize("api", ["codex"])
def test_codexs_commands_have_no_network(agent):
    port = agent.provider.origin.rpartition(":")[2]
    connects = f"bash -c ': > /dev/tcp/127.0.0.1/{port}' && echo reached || echo blocked"
    agent.call(Reply(tools=[("shell", connects)]), "done", tools="all")
    assert agent.asks[-1].results[0].split()[-1] == "blocked"


@coding_agents
def test_its_shell_is_not_given_the_key(agent):
    agent.call(Reply(tools=[("shell", "env")]), "done", tools="all")
    assert "PATH=" in agent.asks[-1].results[0]
    assert KEY not in sent(agent)


@pytest.mark.parametrize("api", ["codex"])
def test_codex_shows_a_reader_none_of_the_workers_variables(agent, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "planted-in-variables")
    agent.call(Reply(tools=[("shell", "env; cat /proc/*/environ")]), "done", tools="read")
    assert "PATH=" in agent.asks[-1].results[0]
    assert "planted-in" not in sent(agent)


@pytest.mark.parametrize("api", ["codex"])
def test_codex_has_no_sub_agents_with_its_default_model(agent):
    agent.set(name="")
    assert agent.call("done", tools="read").value == "done"
    assert "exec_command" in sent(agent)
    assert '"spawn_agent"' not in sent(agent)


@pytest.mark.parametrize("api", ["pi"])
def test_pi_does_not_work_without_its_guard(agent):
    url = f"{agent.provider.origin}/v1"
    own = {"baseUrl": url, "api": "openai-completions", "apiKey": "$TEST_KEY", "models": [{"id": "m"}]}
    (agent.sandbox.home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"own": own}}))
    agent.set(name="own/m", base_url=None)
    assert (agent.call("ok").value, agent.asks[0].key) == ("ok", KEY)
    agent.set(name="own/m", base_url=None, command=["env", "FANFOLD_PI_GUARD=unreadable", str(agent.executable)])
    assert (agent.call("unasked").cause, len(agent.asks)) == ("model-unavailable", 1)
