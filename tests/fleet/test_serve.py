"""Which runs a server resumes, and which it leaves. They execute embedded, on the echo model."""

import signal
from pathlib import Path

import psutil

from evidence.submissions import Reason
from orchestrator.fleet.restarts import TryEnd, has_crashed_too_often, seconds_to_wait
from tests.fleet.support import GATE, detach, kill_at_once, lineage, start_server, submission
from tests.recovery.helpers import on_host
from tests.support.flows import FAN_OUT, answers
from tests.support.sandbox import until

ECHO = ("--model", "echo")
NOTED = f"""
with open("starts", "a") as starts:
    starts.write(text + "\\n")
{GATE}
if text == "fails":
    raise ValueError("no good")
return await run.agent(text, label="say")
"""


def test_two_servers_resume_each_interrupted_run_once_and_no_other(fanfold):
    for name in ("flow.py", "edited.py"):
        fanfold.workflow(NOTED, name, "run, text: str")
    first = start_server(fanfold)
    ids = {
        name: detach(fanfold, "flow.py", *ECHO, "--", name) for name in ("plain", "fails", "stopped", "stopped-later")
    }
    ids["edited"] = detach(fanfold, "edited.py", *ECHO, "--", "edited")
    assert len(psutil.Process(first.process.pid).children()) == 5
    assert "held by" in fanfold("run", "--resume", ids["plain"], "--detach", code=2).err
    until(lambda: len(fanfold.read("starts").split()) == 5)
    fanfold("stop", ids["stopped"])
    following = fanfold.start("logs", ids["plain"], "--follow")
    until(lambda: following.out)

    first.kill()
    until(lambda: not fanfold.find("launch.detached") and "was interrupted" in following.err)
    fanfold("stop", ids["stopped-later"], code=None)
    fanfold.workflow(f"{NOTED}# edited", "edited.py", "run, text: str")
    servers = [fanfold.start("serve") for _ in range(2)]
    until(lambda: len(fanfold.read("starts").split()) == 7 and all("is ready" in one.err for one in servers))
    fanfold.write("go", "")
    assert fanfold("result", ids["plain"], "--wait").out == "plain"
    assert "resuming" in following.wait(0).out

    closed = {name: until(submission(fanfold, run_id).closed).code for name, run_id in ids.items()}
    ended = dict.fromkeys(("plain", "fails", "stopped"), "ended")
    assert closed == {**ended, "stopped-later": "stopped", "edited": "source-changed"}
    assert sorted(fanfold.read("starts").split()) == sorted([*ids, "plain", "fails"])
    assert "has changed" in fanfold("result", ids["edited"], "--wait", code=1).err
    for server in servers:
        server.signal(signal.SIGTERM)
        server.wait(0)


def test_a_server_takes_up_a_killed_background_run_and_gives_up_on_one_that_keeps_crashing(fanfold):
    fanfold.workflow(f"{GATE}\nreturn 'done'")
    fanfold.workflow("import os\nos._exit(9)", "crash.py")
    background = detach(fanfold, "flow.py")
    until(lambda: (fanfold.root / "reached").exists())
    start_server(fanfold)
    crashing = detach(fanfold, "crash.py")
    assert "keeps crashing" in fanfold("result", crashing, "--wait", code=1).err
    assert (len(lineage(fanfold, crashing)), len(lineage(fanfold, background))) == (3, 1)
    assert "keeps-crashing" in fanfold.read(".fanfold/logs/errors.jsonl")
    assert f"WARN  run {crashing}: It keeps crashing" in fanfold("doctor").out

    kill_at_once(fanfold.find(background))
    fanfold.write("go", "")
    assert fanfold("result", background, "--wait").out == "done"
    assert fanfold("result", background).out == "done"


def test_ending_a_server_lets_an_embedded_runs_calls_finish_and_begins_no_more(fanfold, server):
    items = fanfold.items(5)
    fanfold.workflow(FAN_OUT)
    server.hold()
    serving = start_server(fanfold)
    run_id = detach(fanfold, "flow.py", "--items", "items.txt", "--concurrency", "2")
    until(lambda: server.in_flight == 2)
    serving.signal(signal.SIGTERM)
    until(lambda: submission(fanfold, run_id).excuse_of(0))
    server.release()
    serving.wait(0)
    status = fanfold.status()
    assert (status["status"], status["calls"]["completed"], server.total) == ("interrupted", 2, 2)
    assert (fanfold("run", "--resume", run_id).json, server.total) == (answers(items), 5)


def test_a_server_resumes_a_run_of_another_machine_only_once_it_is_silent(fanfold):
    fanfold.workflow(f"{GATE}\nreturn await run.await_operator('Well?')")
    fanfold.workflow("return 1", "quick.py")
    far = detach(fanfold, "flow.py", env=on_host(fanfold, "far"))
    impatient = on_host(fanfold, "near")
    with Path(impatient["PYTHONPATH"], "sitecustomize.py").open("a") as startup:
        startup.write("import evidence.lease\nevidence.lease.SILENCE_SECONDS = 4\n")
    start_server(fanfold, env=impatient)
    until(submission(fanfold, detach(fanfold, "quick.py")).closed)  # so the server has looked at the other too
    assert len(submission(fanfold, far).tries()) == 1
    kill_at_once(fanfold.find(far))
    fanfold.write("go", "")
    until(submission(fanfold, far).closed)
    assert fanfold("continue", far, "--answer", "fine").out == "fine\n"


def test_only_crashes_count_against_a_run_and_progress_forgives_some():
    crash, fruitful = TryEnd(None, False), TryEnd(None, True)
    suspended, refused = (TryEnd(Reason(code, ""), False) for code in ("suspended", "broker-unreachable"))
    assert has_crashed_too_often([fruitful, crash, suspended, crash, refused, crash])
    assert not has_crashed_too_often([crash, crash, fruitful, crash, crash, *[suspended, refused] * 50])
    assert [has_crashed_too_often([fruitful] * count) for count in (9, 10)] == [False, True]
    waits = [seconds_to_wait(ends) for ends in ([fruitful], [crash, suspended], [crash], [crash] * 2, [refused] * 5000)]
    assert waits == [0, 0, 1, 2, 30]


def test_a_server_does_not_pay_again_for_an_edited_prompt_file(fanfold, server):
    fanfold.write("p.md", "first")
    fanfold.workflow(f'await run.agent(run.prompt_file("p.md"), label="x")\n{GATE}')
    run_id = detach(fanfold, "flow.py")
    until(lambda: (fanfold.root / "reached").exists())
    kill_at_once(fanfold.find(run_id))
    fanfold.write("p.md", "second")
    fanfold.write("go", "")
    start_server(fanfold)
    assert "p.md has changed" in fanfold("result", run_id, "--wait", code=1).err
    assert server.total == 1
    fanfold("run", "--resume", run_id)
    assert server.total == 2
