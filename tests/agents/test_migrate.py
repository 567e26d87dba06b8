"""The packaged workflow `migrate`, on real repositories."""

import json
import re

import pytest

from orchestrator import launch
from tests.agents.scripts import edit, git, read, shell, steps, write
from tests.support.model_server import Reply


def path_in(ask):
    return re.search(r"in the file (.*)\.\n", ask.prompt)[1]


@pytest.fixture
def migrate(fanfold, server, repository):
    def migrate(paths, *, resume=None, **plan):
        given = json.dumps({"task": "Say new.", "check": "grep -q new {path}", **plan})
        return launch("migrate", project=fanfold.root, items=paths, input=given, resume=resume)

    for name in "abcdef":
        fanfold.write(name, "old\n")
    repository()
    return migrate


def test_30_files_with_two_refused_then_a_resume_that_asks_only_about_those(fanfold, server, repository):
    paths = [f"src/m{n:02}.py" for n in range(30)]
    for path in paths:
        fanfold.write(path, "old_api()\n")
    base = repository()
    fanfold.write(paths[0], "the user's own edit\n")
    refused = {paths[7], paths[21]}

    def script(ask):
        path = path_in(ask)
        work = [read(path), edit(path, "old_api", "new_api"), shell(f"grep -c new_api {path}")]
        return Reply(None, refusal="No.") if path in refused else steps(work)(ask)

    server.script = script
    plan = {"task": "Use new_api.", "check": "test -e ready && grep new_api {path}", "setup": "touch ready"}
    arguments = ("--glob", "src/*.py", "--workers", "2", "--input-json", json.dumps({**plan, "tools": "all"}))
    first = fanfold("run", "migrate", *arguments, code=1).json
    assert [(failure["path"], failure["cause"]) for failure in first["failed"]] == [
        (path, "refused-answer") for path in sorted(refused)
    ]
    changed = git(fanfold.root, "diff", "--name-only", base, first["branch"]).split()
    assert changed == first["changed"] == [path for path in paths if path not in refused]
    assert server.asks[-1].tool_results[::2] == ["old_api()\n", "1\n[Exit code 0.]"]

    rows = [json.loads(line) for line in fanfold("export", "last", "--format", "jsonl", code=None).out.splitlines()]
    assert ["refused-answer" in str(row) for row in rows] == [path in refused for path in paths]
    assert "fanfold/" in str(rows[0])

    fanfold.write(paths[1], "edited meanwhile\n")
    git(fanfold.root, "add", paths[1])
    asked, were_refused = server.total, set(refused)
    refused.clear()
    second = fanfold("run", "--resume", "last", "--embedded").json
    assert {path_in(ask) for ask in server.asks[asked:]} == were_refused
    assert git(fanfold.root, "diff", "--name-only", base, second["branch"]).split() == second["changed"] == paths
    assert git(fanfold.root, "status", "--porcelain", "--branch", "-uno") == f"## main\n M {paths[0]}\nM  {paths[1]}"
    assert (git(fanfold.root, "rev-parse", "HEAD"), fanfold.read(paths[0])) == (base, "the user's own edit\n")
    assert len(git(fanfold.root, "worktree", "list").splitlines()) == 1


def test_corrected_unchanged_failing_conflicting_and_missing_files(migrate, fanfold, server):
    tries = {
        "a": ([write("a", "wrong")], [write("a")]),
        "b": ("It needs no change.",),
        "c": ([write("c", "wrong")], [write("c", "still wrong")]),
        "d": ([write("d"), write("f", "d's")],),
        "e": ([write("e"), write("f", "e's")],),
    }
    server.script = lambda ask: steps(tries[path_in(ask)]["check fails" in ask.prompt])(ask)
    check = "touch litter-$$; grep -q new {path} || { echo not yet; false; }"
    result = migrate([*tries, "./a", "uncommitted"], check=check)
    report = result.result
    assert (result.status, report["changed"], report["unchanged"]) == ("failed", ["a", "d"], ["b"])
    assert [(failure["path"], failure["cause"]) for failure in report["failed"]] == [
        ("c", "check-failed"),
        ("uncommitted", "missing-file"),
    ]
    [conflict] = report["conflicts"]
    assert git(fanfold.root, "show", f"{conflict['branch']}:f", f"{report['branch']}:f") == "e'sd's"
    assert git(fanfold.root, "diff", "--name-only", "main", report["branch"]).split() == ["a", "d", "f"]
    assert sum("not yet" in prompt for prompt in server.counts) == 2


def test_changes_that_pass_alone_but_not_together_are_no_success(migrate, server):
    server.script = lambda ask: steps([write(path_in(ask))])(ask)
    result = migrate(["a", "b"], check="! cmp -s a b || grep -q old a")
    assert (result.status, result.result["failing_together"][0]["cause"]) == ("failed", "check-failed")


def test_a_resume_with_a_mended_check_pays_for_no_change_again(migrate, fanfold, server, repository):
    odd = "-it's $(odd).txt"
    fanfold.write(odd, "old")
    repository()
    server.script = lambda ask: steps([write(path_in(ask))])(ask)
    assert migrate([odd], check="grep -q typo {path}").status == "failed"
    asked = server.total
    repository()
    assert (migrate([odd], resume="last").result["changed"], server.total) == ([odd], asked)


@pytest.mark.parametrize(
    ("paths", "plan", "reason"),
    [
        (["a"], {"setup": "echo no network; exit 3"}, "exited with 3. no network"),
        (["a"], {"setup": "echo more >> b"}, "changes tracked files"),
        (["a"], {"check": ".venv/bin/pytest {path}"}, "exited with 127"),
        (["a", "b"], {"check": "false"}, "fails in a new worktree"),
        (["nowhere"], {}, "only what is committed"),
        (["../a"], {}, "relative to the project"),
        ([], {}, "--glob"),
    ],
)
def test_what_would_fail_every_file_is_found_before_any_model_call(migrate, server, paths, plan, reason):
    result = migrate(paths, **plan)
    assert (result.status, server.total) == ("failed", 0)
    assert reason in result.error
