"""Damage is named, and never taken for a missing record."""

import json
import shutil

import pytest

from tests.recovery.helpers import accounts, effects, hold, once, with_effects
from tests.support.flows import RESUME, RUN
from tests.support.sandbox import until


@pytest.fixture
def runtime(fanfold):
    """Of a completed run with three answers and three effects."""
    with_effects(fanfold, 'await run.pipeline(run.items(), lambda item: run.agent(item, label="draft"), send)')
    fanfold.items(["a", "b", "c"])
    return fanfold.root / ".fanfold" / "runs" / fanfold(*RUN, "--model", "echo").run_id / "runtime"


def edit_lines(path, edit):
    path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))


def problems(fanfold):
    return "\n".join(fanfold("verify", "last", "--json", code=1).json["problems"])


def test_a_changed_line_is_found_in_every_log(fanfold, runtime):
    assert accounts(fanfold) == {"answered": 6}
    logs = [log for log in runtime.rglob("*.ndjson") if log.read_bytes().count(b"\n") > 1]
    assert len(logs) >= 5
    for log in logs:
        edit_lines(log, lambda lines: [lines[0], lines[1].replace(b'":"', b'":"x', 1), *lines[2:]])
    shown = fanfold("verify", code=1).out
    assert all(f"{log}:2: " in shown for log in logs)


@pytest.mark.parametrize(
    ("damage", "where"),
    [
        (lambda lines: [*lines[:2], *lines[3:]], ":3: "),
        (lambda lines: [*lines[:-1], b"\0" * 40 + b"\n"], ":9: "),
        (None, ": No such file"),
    ],
    ids=["line removed", "last line zeroed", "file removed"],
)
def test_a_resume_refuses_damaged_decisions(fanfold, runtime, damage, where):
    log = runtime / "replay.ndjson"
    edit_lines(log, damage) if damage else log.unlink()
    assert f"{log}{where}" in problems(fanfold)
    refusal = fanfold(*RESUME, "--json", code=2).json
    assert refusal["code"] == "damaged-evidence"
    assert f"{log}{where}" in refusal["message"]
    assert effects(fanfold) == once("a", "b", "c")


def test_a_torn_last_line_is_a_crash_and_not_damage(fanfold, runtime):
    (runtime / "result.json").unlink()
    edit_lines(runtime / "replay.ndjson", lambda lines: [*lines[:-1], lines[-1][:30]])
    assert accounts(fanfold) == {"answered": 5, "finished, for a resume to adopt": 1}
    fanfold(*RESUME)
    assert effects(fanfold) == once("a", "b", "c")
    assert accounts(fanfold) == {"answered": 6}


def test_a_log_that_lost_its_last_lines_is_found(fanfold, runtime):
    for name in ("replay.ndjson", "requests.ndjson", "journal.ndjson", "workers/*.ndjson"):
        log = next(runtime.glob(name))
        whole = log.read_bytes()
        edit_lines(log, lambda lines: lines[:2])
        assert str(runtime) in problems(fanfold)
        log.write_bytes(whole)


def test_a_lost_permit_is_damage_and_its_effect_is_not_repeated(fanfold):
    with_effects(fanfold, 'await send("mail")')
    hold(fanfold, "mail")
    running = fanfold.start("run", "flow.py")
    until(lambda: effects(fanfold))
    running.kill()
    (fanfold.root / "hold-mail").unlink()
    runtime = fanfold.run_dir() / "runtime"
    (runtime / "replay.ndjson").write_bytes(b"")

    assert f"granted at {runtime / 'orders.ndjson'}:1" in problems(fanfold)
    assert fanfold(*RESUME, "--json", code=2).json["code"] == "damaged-evidence"
    assert effects(fanfold) == once("mail")


def test_damaged_documents_are_named(fanfold, runtime):
    for name in ("result.json", "items.json", "source/flow.py", "launch.json"):
        path = runtime / name
        whole = path.read_bytes()
        path.write_bytes(whole[:-3])
        assert f"{path}: " in fanfold("verify", runtime.parent.name, code=1).out
        path.write_bytes(whole)


def test_a_lineage_that_lost_a_run_or_the_end_of_one_is_damaged(fanfold, runtime):
    middle = fanfold(*RESUME).run_id
    fanfold(*RESUME)
    log = runtime / "replay.ndjson"
    whole = log.read_bytes()
    edit_lines(log, lambda lines: lines[:-1])
    assert f"{log}: it once had {len(whole)} bytes" in problems(fanfold)
    log.write_bytes(whole)

    shutil.rmtree(runtime.parent / "attempts" / middle)
    assert middle in problems(fanfold)
    assert middle in fanfold(*RESUME, code=2).err


def test_a_run_of_a_newer_format_is_refused_by_name(fanfold, runtime):
    path = runtime / "launch.json"
    path.write_text(json.dumps({"format": 99, "all else": "has changed"}))
    for command in (("verify", "last"), ("status", "last"), RESUME):
        assert f"{path} is in format 99" in fanfold(*command, code=2).err


def test_a_run_that_is_being_written_is_whole(fanfold):
    fanfold.workflow("""
        import itertools
        for number in itertools.count():
            await run.agent(str(number), label="count")
    """)
    running = fanfold.start("run", "flow.py", "--model", "echo")
    until(lambda: "Run " in running.err)
    for _ in range(3):
        fanfold("verify")
