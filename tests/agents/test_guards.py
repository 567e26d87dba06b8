"""What the file tools refuse, and where a key never gets."""

import pytest

from orchestrator import launch
from tests.agents.scripts import edit, listing, read, search, shell, steps, write
from tests.support.sandbox import KEY

PRIVATE = [
    ".env",
    ".env.production",
    "deploy/prod.env",
    ".envrc",
    "sub/fanfold.toml",
    ".git/config",
    "vendor/lib/.git",
    ".fanfold/secrets/broker",
    ".fanfold/runs/other/runtime/requests.ndjson",
    ".fanfold/worktrees/other/tree/a.txt",
]
# As filesystems that ignore case, invisible characters or trailing dots would take them.
DISGUISED = [".ENV", "sub/Fanfold.TOML", ".GIT/config", ".g\u200cit/config", ".git./config", ".FanFold/Secrets/broker"]


def all_refused(results, words):
    assert [result for result in results if not (result.startswith("Error: ") and words in result)] == []


def test_nothing_outside_the_project_is_read_listed_or_written(use, fanfold):
    outside = fanfold.write("../project-next-door/a.txt", "hidden")
    (fanfold.root / "file-link").symlink_to(outside)
    (fanfold.root / "folder-link").symlink_to(outside.parent)
    (fanfold.root / "dangling").symlink_to(outside.with_name("new.txt"))
    (fanfold.root / "loop").symlink_to("loop")
    paths = [str(outside), "../project-next-door/a.txt", "file-link", "folder-link/a.txt", "folder-link/..", "dangling"]
    tools = (read, write, lambda p: edit(p, "hidden", "x"), lambda p: listing(path=p), lambda p: search(".", path=p))
    all_refused(use(*(tool(path) for path in paths for tool in tools)), "outside the working folder")
    all_refused(use(read("loop/../folder-link/a.txt"), write("loop/../folder-link/a.txt")), "")
    assert use(listing(), search("hidden")) == ["[No files.]", "[No matches.]"]
    assert (list(outside.parent.iterdir()), outside.read_text()) == ([outside], "hidden")


def test_secrets_settings_and_evidence_are_out_of_reach(use, fanfold):
    for number, name in enumerate([*PRIVATE, *DISGUISED]):
        fanfold.write(name, "hidden")
        (fanfold.root / f"link-{number}").symlink_to(name)
    (fanfold.root / "innocent").symlink_to(".fanfold")
    paths = [*PRIVATE, *DISGUISED, "fanfold.toml", "x/../.env", "innocent/secrets/broker", "link-0", "link-7"]
    tools = (read, write, lambda p: edit(p, "hidden", "x"), lambda p: listing(path=p), lambda p: search(".", path=p))
    all_refused(use(*(tool(path) for path in paths for tool in tools)), "no tool may use it")
    fanfold.write(".env.example", "sample")
    assert use(listing(), search("hidden|base_url"), read(".env.example")) == [
        ".env.example\n",
        "[No matches.]",
        "sample",
    ]
    assert {fanfold.read(name) for name in PRIVATE} == {"hidden"}


def test_the_file_behind_a_linked_env_file_is_private_too(use, fanfold):
    (fanfold.root / ".env").symlink_to(fanfold.write("config/production", "hidden"))
    refused, found = use(read("config/production"), search("hidden"))
    assert ("no tool may use it" in refused, found) == (True, "[No matches.]")


@pytest.mark.parametrize("in_worktree", [False, True])
def test_workflows_and_personas_are_read_only(fanfold, server, repository, in_worktree):
    fanfold.write("flows/helper.py", "LABEL = 'x'")
    flow = fanfold.workflow(
        f"""
        tree = await run.worktree("tree") if {in_worktree} else None
        return await run.agent("hi", label=LABEL, tools="write", worktree=tree)
        """,
        name="flows/main.py",
        decorator="from .helper import LABEL\n@workflow",
    )
    fanfold.write(".agents/agents/critic.md", "Be harsh.")
    (fanfold.root / "alias.py").symlink_to("flows/helper.py")
    repository()
    paths = ["flows/main.py", "flows/helper.py", "FLOWS/Helper.py", "alias.py", "flows/helper/__init__.py"]
    paths += [".agents/agents/critic.md", ".Agents/agents/new.md", ".fanfold/workflows/new.py", ".fanfold"]
    server.script = steps([*map(write, paths), write("flows/other.py"), read("flows/helper.py")])
    assert launch(flow, project=fanfold.root).status == "completed"
    *refused, allowed, seen = server.asks[-1].tool_results
    all_refused(refused, "read-only")
    assert (allowed, seen) == ("Wrote flows/other.py.", "LABEL = 'x'")


def test_the_runs_own_workspace_is_the_one_place_to_write_in_fanfolds_folder(use, server):
    def write_in(name):
        return write(f".fanfold/workspaces/{name}")

    wanted = (write_in("mine/a.md"), write_in("other/a.md"), write_in("mine/../a.md"), write_in("mine/.agents/a.md"))
    written, *refused = use(*wanted, launching={"run_name": "mine"})
    assert written == "Wrote .fanfold/workspaces/mine/a.md."
    all_refused(refused, "read-only")


def test_a_call_in_a_worktree_stays_in_it_and_off_its_git_file(run_flow, fanfold, server, repository):
    checked_out = fanfold.write("a.txt", "old")
    repository()
    wanted = [write(".git"), write(str(checked_out)), read("../../../../a.txt"), write("a.txt"), listing()]
    server.script = steps(wanted)

    async def flow(run):
        tree = await run.worktree("tree")
        await run.agent("hi", label="x", tools="write", worktree=tree)
        return await tree.diff()

    assert "+new" in run_flow(flow).result
    *refused, _, files = server.asks[-1].tool_results
    all_refused(refused, "")
    assert (files, checked_out.read_text()) == ("a.txt\n", "old")


def test_a_planted_key_is_nowhere_in_evidence_logs_or_redis(fanfold, server, broker):
    fanfold.write("notes.txt", f"the key is {KEY} and the password {broker.password}\n")
    fanfold.workflow('return await run.agent("hi", label="x", tools="all")')
    looking = [read("notes.txt"), search("key"), shell("cat notes.txt"), shell("env > seen.txt")]
    server.script = steps(looking, f"I guess {KEY}")
    worker = fanfold.start("worker", env={"FANFOLD_BROKER": broker.url})
    done = fanfold("run", "flow.py", "--broker", broker.url)
    assert done.out.strip() == "I guess [redacted]"
    assert [result.count("[redacted]") for result in server.asks[-1].tool_results] == [2, 2, 2, 0]
    assert "PATH=" in fanfold.read("seen.txt")
    broker.do("CONFIG SET", "rdbcompression", "no")
    broker.do("SAVE")
    texts = [done.err, worker.err, worker.out, fanfold("calls", "last", "x").out, fanfold.read("seen.txt")]
    everything = "".join(texts).encode() + fanfold.evidence() + (broker.folder / "dump.rdb").read_bytes()
    assert KEY.encode() not in everything
    assert broker.password.encode() not in everything
