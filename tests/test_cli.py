"""The commands around a run, and the evidence that they read."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.support.flows import FAN_OUT, RESUME, RUN
from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.support.terminal import Terminal


def test_json_output_is_only_the_events_whatever_the_workflow_prints(fanfold):
    fanfold.workflow('import os; print("noise"); os.system("echo more"); return await run.agent("hi", label="x")')
    done = fanfold("run", "flow.py", "--model", "echo", "--json")
    start, end = map(json.loads, done.out.splitlines())
    assert start.keys() == {"event", "run_id", "run_dir", "journal_path", "result_path"}
    assert (end["event"], end["status"], end["result_persisted"]) == ("workflow_end", "completed", True)
    assert all(word in done.err for word in ("noise", "more", "echo model"))
    run_dir = fanfold.root / ".fanfold" / "runs" / start["run_id"]
    result = json.loads((run_dir / "runtime" / "result.json").read_text())
    assert {"format", "error", "failure", "failed_calls", "usage", "budget"} <= result.keys()
    assert (result["result"], result["replay"]["fresh_calls"]) == ("hi", 1)
    links = re.findall(r"\]\((.*)\)", (run_dir / "README.md").read_text())
    assert "outputs/workflow-result.md" in links
    assert all((run_dir / link).exists() for link in links)
    assert (run_dir / "runtime" / "source" / "flow.py").read_text() == fanfold.read("flow.py")


def test_input_arrives_byte_for_byte(fanfold):
    fanfold.workflow("return [text]", parameters="run, text: str")
    text = "  --two {lines}\r\n\té $HOME "
    assert fanfold("run", "flow.py", "--", text).json == [text]
    assert fanfold(*RESUME).json == [text]
    assert fanfold(*RESUME, "--", "other", "words").json == ["other words"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_items_as_people_save_them(fanfold, encoding):
    fanfold.workflow("return run.items()")
    (fanfold.root / "items.txt").write_bytes("café €5\r\n\r\n007\r  indented\nform\ffeed\n007".encode(encoding))
    assert fanfold(*RUN).json == ["café €5", "007", "  indented", "form\ffeed", "007"]


def test_names_are_looked_up_in_the_project_then_the_users_folder_then_the_package(fanfold):
    assert "second" in fanfold("run", "live-smoke", "--model", "echo").json
    fanfold.workflow('return "user"', "../home/.config/fanfold/workflows/live-smoke.py")
    assert fanfold("run", "live-smoke").out == "user\n"
    fanfold.write(".fanfold/workflows/helper.py", 'WORD = "project"')
    path = fanfold.workflow("return WORD", ".fanfold/workflows/live-smoke.py")
    path.write_text(f"from .helper import WORD\n{path.read_text()}")
    below = fanfold.write("deep/er/file", "").parent
    assert fanfold("run", "live-smoke", cwd=below).out == "project\n"


def test_git_gets_workflows_but_no_runs_or_secrets(fanfold):
    subprocess.run(["git", "init", "-q"], cwd=fanfold.root, check=True)
    fanfold.workflow("return 1", ".fanfold/workflows/one.py")
    fanfold("run", "one")
    fanfold.write(".fanfold/secrets/broker-url", "secret")
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=fanfold.root, text=True)
    assert seen.split() == [".fanfold/.gitignore", ".fanfold/workflows/one.py"]


def test_an_exception_shows_the_users_frames_and_keeps_the_answers(fanfold, server):
    fanfold.workflow("""
        def divide(text):
            return len(text) / 0
        run.phase("sums")
        await run.pipeline(["a"], lambda item: run.agent(item, label="x"), divide)
    """)
    done = fanfold("run", "flow.py", code=1)
    assert "len(text) / 0" in done.err
    assert "engine" not in done.err
    assert re.search(r"Stage: +sums\nEvidence: \S+journal.ndjson\nNext: .*--resume", done.err)
    assert "re: a" in fanfold("calls", "last", "x:a").out
    assert json.loads(fanfold.read(".fanfold/logs/errors.jsonl"))["run_id"] == done.run_id
    assert "ZeroDivisionError" in fanfold("result", "last", code=1).err


def test_status_logs_and_calls_keep_text_as_text(fanfold, server):
    server.script = lambda ask: Reply("\x1b[2Jboom", status=400) if ask.prompt == "b" else "\x1b]0;title\x07fine"
    fanfold.items(["a", "b"])
    fanfold.workflow(f'run.phase("go"); run.log("\\x1b[31mnote")\n{FAN_OUT}')
    done = fanfold(*RUN, code=1)
    suffix = done.run_id[-4:]
    status, logs, calls = (fanfold(command, suffix).out for command in ("status", "logs", "calls"))
    detail = fanfold("calls", suffix, calls.splitlines()[1].split()[0]).out
    assert "1 completed, 1 failed" in status
    assert "1 failed as provider-rejected" in status
    assert all(word in logs for word in ("phase  go", "note", "work:a completed", "run failed"))
    assert "fine" in detail
    assert "\x1b" not in done.err + status + logs + calls + detail


def test_an_ambiguous_suffix_is_refused(fanfold):
    fanfold("run", "live-smoke", "--model", "echo")
    run = fanfold.run_dir()
    shutil.copytree(run, run.with_name(f"20200101-000000-{run.name[-4:]}"))
    assert "2 runs end in" in fanfold("status", run.name[-4:], code=2).err
    assert fanfold.status()["run_id"] == run.name
    assert "No run ends in" in fanfold("result", "zzz", code=2).err


@pytest.mark.parametrize("how", ["command", "ctrl-c"])
def test_a_stop_ends_a_run_whose_provider_hangs_and_leaves_no_process(fanfold, server, place, how):
    server.hold(lambda ask: ask.prompt != "item-0")
    fanfold.items(50)
    fanfold.workflow(f"try:\n    {FAN_OUT}\nexcept BaseException:\n    return 'caught'")
    running = fanfold.start(*RUN, *place)
    until(lambda: server.in_flight == 32 and server.total == 33)
    assert fanfold.status()["status"] == "running"
    if how == "command":
        assert "cancelled" in fanfold("stop", "last").out
    else:
        os.killpg(running.process.pid, signal.SIGINT)
    assert "Traceback" not in running.wait(130).err
    assert fanfold.status()["status"] == "cancelled"
    until(lambda: not fanfold.processes() and not server.in_flight)
    server.release()
    assert len(fanfold(*RESUME).json) == 50
    assert server.counts["item-0"] == 1


def test_a_stop_ends_a_workflow_that_blocks_its_loop(fanfold):
    fanfold.workflow('import time; open("began", "w").close(); time.sleep(1000)')
    running = fanfold.start("run", "flow.py")
    until((fanfold.root / "began").exists)
    fanfold("stop")
    running.wait(130)
    assert fanfold.result()["status"] == "cancelled"


def test_off_a_terminal_progress_is_plain_lines_and_logs_can_be_followed(fanfold, server):
    server.hold()
    fanfold.items(3)
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN)
    until(lambda: "0 done, 3 running, 0 queued, 0 failed" in running.err)
    following, waiting = fanfold.start("logs", "--follow"), fanfold.start("result", "--wait")
    until(lambda: "started" in following.out)
    server.release()
    assert "\x1b" not in running.wait(0).err
    assert following.wait(0).out.endswith("run completed\n")
    assert len(waiting.wait(0).json) == 3


def test_on_a_terminal_there_is_a_live_panel(fanfold, server):
    server.hold(lambda ask: ask.prompt != "item-0")
    fanfold.items(6)
    fanfold.workflow(FAN_OUT)
    terminal = Terminal(fanfold, *RUN, "--concurrency", "2")
    terminal.expect(r"1 done +2 running +3 queued +0 failed[^╰]*calls/s +time left [^╰]*15 tokens")
    server.release()
    assert "re: item-5" in terminal.wait(0)


@pytest.mark.parametrize("model", ['"echo"', '"".join(["ec", "ho"])'])
def test_a_run_says_once_that_it_uses_echo(fanfold, model):
    fanfold.workflow(f'for _ in range(2): await run.agent("hi", label="x", model={model})')
    assert fanfold("run", "flow.py").err.count("this is a rehearsal") == 1
