"""Runs that earlier versions wrote must open, verify and resume, and pay for nothing again."""

import shutil
from contextlib import closing

import pytest

from tests.recovery.helpers import accounts, effects, once, records
from tests.recovery.store_runs import STORED, through
from tests.support.flows import RESUME
from tests.support.model_server import ModelServer


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir() if path.is_dir()))
def stored(request):
    return STORED / request.param


@pytest.fixture
def open_stored(fanfold, stored):
    def open_stored(status):
        shutil.copytree(stored / status, fanfold.root, dirs_exist_ok=True)
        fanfold.write("ready", "")
        assert fanfold.status()["status"] == status
        assert "classify:idea-2" in fanfold("logs").out
        assert "idea-2" in fanfold("calls", "last", "classify:idea-2").out

    return open_stored


def resume(fanfold, last_sent="did bug-3"):
    """Returns how many calls were reused, and how many were made."""
    settled = records(fanfold, "replay.ndjson", "settled")
    [stamp] = [record["outcome"]["value"] for record in settled if record["call"]["label"] == "stamp"]
    assert fanfold(*RESUME, "--embedded").json == {
        "stamp": stamp,
        "handled": ["bug: did bug-1", "idea: did idea-2", f"bug: {last_sent}"],
        "sides": ["left", "right"],
    }
    fanfold("verify")
    replay = fanfold.result()["replay"]
    return replay["replayed_calls"], replay["fresh_calls"]


def test_a_completed_run(fanfold, open_stored):
    open_stored("completed")
    assert accounts(fanfold) == {"answered": 12}
    assert fanfold.result()["result"]["sides"] == ["left", "right"]
    assert resume(fanfold) == (11, 0)
    assert not effects(fanfold)


def test_a_failed_run(fanfold, open_stored):
    open_stored("failed")
    assert accounts(fanfold) == {"answered": 10}
    assert resume(fanfold) == (9, 2)
    assert effects(fanfold) == once("report")


def test_an_interrupted_run(fanfold, open_stored):
    open_stored("interrupted")
    assert accounts(fanfold) == {"answered": 5, "finished, for a resume to adopt": 1, "open": 1}
    assert [call["name"] for call in fanfold.status()["unconfirmed"]] == ["send:bug-3"]
    fanfold("reconcile", "last", "send:bug-3", "--answer", "by hand")
    assert resume(fanfold, "by hand") == (7, 4)
    assert effects(fanfold) == once("report")


def test_a_run_that_waits_for_the_operator(fanfold, stored):
    shutil.copytree(stored / "awaiting_operator", fanfold.root, dirs_exist_ok=True)
    assert fanfold.status()["status"] == "awaiting_operator"
    assert accounts(fanfold) == {"answered": 6}
    assert "idea-2" in fanfold("calls", "last", "look").out
    assert "rule-199 bug-3" in fanfold("calls", "last", "long:bug-3").out
    [child] = fanfold.root.glob(".fanfold/runs/*/children/*")
    assert fanfold("result", child.name).out.strip() == "the plan"

    with closing(ModelServer()) as server:
        continued = fanfold("continue", "last", "--answer", "yes", env=through(server))
    assert continued.json == [7, "three items", ["bug-1", "idea-2", "bug-3"], "the plan", "yes"]
    assert (fanfold.result()["replay"]["fresh_calls"], server.total) == (0, 0)
    fanfold("verify")
