"""A workspace has one owner."""

import signal

import pytest

from evidence import lease, pulse
from evidence.project import Project
from tests.recovery.helpers import effects, hold, let_go, on_host, once, snapshot, unshare, with_effects
from tests.support.flows import RESUME
from tests.support.sandbox import FANFOLD, Running, until

NAMED = ("run", "flow.py", "--run-name", "nightly")
WAITING = "holds the workspace but is silent"

# It waits in the orchestrator, between two effects, for as long as the file `pause` exists.
PAUSING = """
import os
await send("before")
while os.path.exists("pause") and "RESUMED" not in os.environ:
    await asyncio.sleep(0.02)
await send("after")
"""


@pytest.fixture
def owner(fanfold):
    """Starts a run, and returns it once it has recorded its first effect."""
    with_effects(fanfold, PAUSING)
    fanfold.write("pause", "")
    fanfold.write("other.py", "from orchestrator import workflow\n@workflow\nasync def other(run):\n    return 1\n")

    def start(command=(FANFOLD, *NAMED), **options):
        running = Running(fanfold, command, **options)
        until(lambda: b"call_end" in b"".join(path.read_bytes() for path in fanfold.root.rglob("journal.ndjson")))
        return running

    return start


@pytest.mark.parametrize("host", ["here", "far"])
def test_a_live_owner_is_never_displaced(fanfold, owner, host):
    running = owner(env=on_host(fanfold, host) if host == "far" else None)
    run_id = fanfold.status()["run_id"]
    assert fanfold.status()["status"] == "running"

    refusal = fanfold(*RESUME, "--force", "--json", code=2).json
    assert refusal["code"] == "workspace-held"
    assert f"fanfold stop {run_id}" in refusal["message"]
    assert run_id in fanfold("run", "other.py", "--workspace-dir", ".fanfold/workspaces/nightly", code=2).err
    assert run_id in fanfold("reconcile", "last", "--all", "--retry", code=2).err
    fanfold("run", "other.py", "--run-name", "another")

    (fanfold.root / "pause").unlink()
    running.wait(0)
    assert WAITING not in fanfold("run", "other.py", "--run-name", "nightly").err


def test_a_dead_owner_on_this_host_is_replaced_with_no_wait(fanfold, owner):
    owner().kill()
    assert WAITING not in fanfold(*RESUME, env={"RESUMED": "1"}).err
    assert effects(fanfold) == once("before", "after")


def test_a_dead_owner_on_another_host_is_replaced_after_its_silence(fanfold, owner):
    owner(env=on_host(fanfold, "far")).kill()
    assert "Taking over after 20 s" in fanfold(*RESUME, env={"RESUMED": "1"}).err
    assert effects(fanfold) == once("before", "after")


def test_containers_that_share_a_process_id_are_told_apart(fanfold, owner):
    contained = (*unshare("--pid", "--fork", "--kill-child"), FANFOLD)
    running = owner((*contained, *NAMED))
    assert '"pid":1}' in next(fanfold.root.rglob("lease.json")).read_text()
    Running(fanfold, (*contained, *RESUME)).wait(2)

    running.kill()
    until(lambda: not fanfold.processes())
    assert WAITING not in Running(fanfold, (*contained, *RESUME), env={"RESUMED": "1"}).wait(0).err


def test_a_displaced_owner_that_wakes_commits_nothing(fanfold, owner):
    displaced = owner(env=on_host(fanfold, "far"))
    folder = fanfold.run_dir() / "runtime"
    displaced.signal(signal.SIGSTOP)
    (fanfold.root / "pause").unlink()
    assert "Taking over after 4 s" in fanfold(*RESUME, "--force").err
    before = snapshot(folder)

    displaced.signal(signal.SIGCONT)
    assert "taken over this workspace" in displaced.wait(1).err
    assert effects(fanfold) == once("before", "after")
    assert snapshot(folder) == before
    assert fanfold.status()["status"] == "completed"
    fanfold("verify")


def test_force_does_not_hurry_past_an_owner_whose_process_exists(fanfold, owner):
    running = owner()
    running.signal(signal.SIGSTOP)
    forcing = fanfold.start(*RESUME, "--force")
    until(lambda: WAITING in forcing.err)
    assert "after 20 s" in forcing.err

    running.signal(signal.SIGCONT)
    assert "which is alive" in forcing.wait(2).err
    (fanfold.root / "pause").unlink()
    running.wait(0)


def test_of_several_resumes_at_once_one_wins(fanfold, owner):
    owner().kill()
    hold(fanfold, "after")
    rivals = [fanfold.start(*RESUME, env={"RESUMED": "1"}) for _ in range(4)]
    until(lambda: sum(rival.alive for rival in rivals) == 1)
    let_go(fanfold)
    assert sorted(rival.wait().code for rival in rivals) == [0, 2, 2, 2]
    assert effects(fanfold) == once("before", "after")


def test_an_owner_that_has_written_its_result_is_waited_for(fanfold):
    fanfold.workflow("return 1")
    run_id = fanfold(*NAMED).run_id
    parting = lease.acquire(Project(fanfold.root), ".fanfold/workspaces/nightly", run_id)
    try:
        resumed = fanfold.start(*RESUME)
        until(lambda: "Waiting for it to let go" in resumed.err or not resumed.alive)
    finally:
        parting.release()
    resumed.wait(0)


def test_a_reconcile_that_died_while_it_took_the_lease_blocks_no_other(fanfold):
    with_effects(fanfold, 'await send("mail")')
    hold(fanfold, "mail")
    running = fanfold.start("run", "flow.py")
    until(lambda: effects(fanfold))
    running.kill()
    run_id = running.wait().run_id
    next(fanfold.root.rglob("lease.json")).with_name(f"2-{run_id}-reconcile.beat").touch()
    fanfold("reconcile", "last", "--all", "--retry")


def test_a_workspace_is_made_where_it_is_named_and_a_resume_stays_there(fanfold):
    fanfold.workflow("return 1")
    outside = fanfold.scratch / "a" / "b"
    fanfold("run", "flow.py", "--workspace-dir", outside)
    assert outside.is_dir()
    fanfold(*RESUME, "--workspace-dir", outside)
    assert "stays in its workspace" in fanfold(*RESUME, "--run-name", "elsewhere", code=2).err
    assert "--run-name takes" in fanfold("run", "flow.py", "--run-name", "../up", code=2).err
    assert "only one of" in fanfold(*NAMED, "--workspace-dir", outside, code=2).err
    assert "not a folder" in fanfold("run", "flow.py", "--workspace-dir", "flow.py", code=2).err


def test_an_owner_elsewhere_with_a_slow_clock_is_alive_for_as_long_as_it_beats(tmp_path, monkeypatch):
    path = tmp_path / "far.beat"
    path.write_text("elsewhere 0\n")
    monkeypatch.setattr(pulse, "_DOUBT_SECONDS", 0.05)
    assert not pulse.is_alive(path)
    monkeypatch.setattr(pulse, "_DOUBT_SECONDS", 60)
    monkeypatch.setattr(pulse.time, "sleep", lambda _: path.write_text("elsewhere 1\n"))
    assert (pulse.seems_alive(path), pulse.is_alive(path)) == (False, True)
