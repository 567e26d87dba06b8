"""`run.worktree`, on real repositories."""

import shutil

import pytest

from orchestrator import launch, workflow
from tests.agents.scripts import RESUME, git, steps, write
from tests.support.model_server import Reply


@pytest.fixture
def base(fanfold, server, repository):
    fanfold.write("a.txt", "old\n")
    fanfold.write(".gitignore", "*.log\n")
    return repository()


def worktrees(folder):
    return len(git(folder, "worktree", "list").splitlines()) - 1


def branches(folder):
    return git(folder, "branch", "--list", "--format=%(refname:short)", "fanfold/*").split()


def sh(run, text, tree):
    return run.command(["sh", "-c", text], label="sh", worktree=tree)


def test_dozens_at_once_each_get_their_own_and_only_commits_stay(run_flow, fanfold, base):
    async def flow(run):
        async def one(number):
            tree = await run.worktree("tree")
            if number % 12 == 0:
                await sh(run, f"echo {number} > a.txt", tree)
                await tree.commit()
            return tree.branch

        return await run.pipeline(range(36), one)

    made = run_flow(flow).result
    assert (len(set(made)), worktrees(fanfold.root), set(branches(fanfold.root))) == (36, 0, set(made[::12]))
    assert [git(fanfold.root, "show", f"{branch}:a.txt") for branch in made[::12]] == ["0", "12", "24"]
    assert (fanfold.read("a.txt"), git(fanfold.root, "rev-parse", "HEAD")) == ("old\n", base)


def test_one_stays_if_anything_in_it_would_be_lost(run_flow, fanfold, base):
    losses = ["echo new > a.txt", "touch new", "touch ignored.log", "git checkout -q --detach", "touch built/../x"]

    async def flow(run):
        async def one(command):
            tree = await run.worktree("tree", setup=["sh", "-c", "mkdir built; touch built/x"])
            await sh(run, command, tree)
            return str(tree.path)

        return await run.pipeline([*losses, "touch built/y"], one)

    assert [(fanfold.root / path).exists() for path in run_flow(flow).result] == [True] * len(losses) + [False]


def test_a_resume_keeps_the_base_and_sets_a_removed_worktree_up_again(run_flow, fanfold, server, repository, base):
    async def flow(run):
        tree = await run.worktree("tree", setup=["sh", "-c", f"touch ready; echo . >> {fanfold.root}/set-ups"])
        await run.agent("first", label="first", tools="write", worktree=tree, writes=["new/b.txt"])
        diff, commit = await tree.diff(), await tree.commit("Add b")
        await run.agent("second", label="second")
        return [tree.base, diff, commit, (await sh(run, "ls ready new; cat a.txt", tree)).stdout]

    server.script = lambda ask: steps([write("new/b.txt")])(ask) if ask.prompt == "first" else Reply(status=400)
    assert (run_flow(flow).status, worktrees(fanfold.root)) == ("failed", 0)
    fanfold.write("a.txt", "moved on\n")
    repository()
    server.script, asked = lambda ask: None, server.total

    plan = run_flow(flow, **RESUME, dry_run=True)
    assert (plan.calls[0].action, worktrees(fanfold.root)) == ("reuse", 0)

    pinned, diff, commit, seen = run_flow(flow, **RESUME).result
    assert (pinned, seen, server.prompts_since(asked)) == (base, "ready\n\nnew:\nb.txt\nold\n", ["second"])
    assert ("+++ b/new/b.txt" in diff, "ready" in diff, fanfold.read("set-ups")) == (True, False, ".\n.\n")
    assert git(fanfold.root, "log", "--format=%s", commit).splitlines() == ["Add b", "A"]


def test_a_resume_checks_a_removed_worktree_out_only_for_whoever_needs_its_files(run_flow, fanfold, base):
    async def flow(run):
        tree = await run.worktree("tree")
        await sh(run, "echo new > a.txt", tree)
        await tree.commit()
        return [worktrees(fanfold.root), (fanfold.root / tree.path / "a.txt").read_text()]

    assert run_flow(flow).result == [1, "new\n"]
    assert (run_flow(flow, **RESUME).result, worktrees(fanfold.root)) == ([0, "new\n"], 0)


def test_a_dry_run_makes_nothing(run_flow, fanfold, base):
    async def flow(run):
        await sh(run, "true", await run.worktree("tree", setup=["true"]))

    assert [call.action for call in run_flow(flow, dry_run=True).calls] == ["run"]
    assert (branches(fanfold.root), (fanfold.root / ".fanfold").exists()) == ([], False)


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_project_in_a_subfolder_works_in_that_subfolder(fanfold, repository, is_committed):
    fanfold.write("top.txt", "")
    (fanfold.root / "apps/web").mkdir(parents=True)
    if is_committed:
        fanfold.write("apps/web/a.txt", "")
    repository()

    @workflow
    async def flow(run):
        tree = await run.worktree("tree")
        await sh(run, "echo new > a.txt", tree)
        return await tree.commit()

    commit = launch(flow, project=fanfold.root / "apps/web").result
    assert (git(fanfold.root, "show", f"{commit}:apps/web/a.txt"), worktrees(fanfold.root)) == ("new", 0)


def test_a_worktree_that_lost_its_git_file_never_commits_the_users_checkout(run_flow, fanfold, base):
    async def flow(run):
        tree = await run.worktree("tree")
        await sh(run, "rm .git", tree)
        await tree.commit()

    fanfold.write("a.txt", "the user's own edit\n")
    assert run_flow(flow).status == "failed"
    assert git(fanfold.root, "rev-parse", "HEAD") == base
    assert not git(fanfold.root, "diff", "--cached")


def test_the_users_hooks_do_not_run(run_flow, fanfold, base):
    for hook in ("post-checkout", "pre-commit"):
        fanfold.write(f".git/hooks/{hook}", "#!/bin/sh\nexit 1\n").chmod(0o755)

    async def flow(run):
        tree = await run.worktree("tree")
        await sh(run, "touch b", tree)
        return await tree.commit() != tree.base

    assert run_flow(flow).result is True


@pytest.mark.parametrize(("has_repository", "ref"), [(False, "HEAD"), (True, "nowhere"), (True, "--all")])
def test_without_such_a_commit_it_says_so(run_flow, repository, has_repository, ref):
    if has_repository:
        repository()

    async def flow(run):
        await run.worktree("tree", ref)

    assert f"needs a git repository in which {ref!r} is a commit" in run_flow(flow).error


@pytest.mark.parametrize(("flag", "is_there"), [("fresh", True), ("keep", False)])
def test_a_resume_stops_at_changes_that_were_deleted_with_their_worktree(run_flow, fanfold, base, flag, is_there):
    async def flow(run):
        tree = await run.worktree("tree")
        await sh(run, "touch uncommitted", tree)
        return (fanfold.root / tree.path / "uncommitted").exists()

    assert run_flow(flow).result is True
    shutil.rmtree(next(fanfold.root.glob(".fanfold/worktrees/*/*/uncommitted")).parent)
    assert run_flow(flow, **RESUME, dry_run=True).calls[0].action == "stop"
    assert all("its worktree was deleted" in run_flow(flow, **RESUME).error for _ in range(2))
    assert run_flow(flow, **RESUME, **{flag: ["sh"]}).result is run_flow(flow, **RESUME).result is is_there
