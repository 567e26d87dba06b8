"""A disk that takes no more ends the run clearly, and the run resumes once there is room."""

import json
import resource

from tests.recovery.helpers import accounts, unshare
from tests.support.flows import FAN_OUT, RESUME, RUN, answers
from tests.support.sandbox import FANFOLD, Running, until


def files_up_to(size):
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        # Python would leave bytecode cut off at the limit in the checkout, and every later import of it would fail.
        "env": {"PYTHONDONTWRITEBYTECODE": "1"},
    }


def test_logs_that_can_grow_no_more_end_the_run(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(100)
    failed = fanfold(*RUN, "--concurrency", 4, code=1, **files_up_to(12_000))
    assert failed.out == ""
    assert "Can't write evidence" in failed.err
    assert "Make room" in failed.err
    assert 0 < server.total < 100

    assert fanfold(*RESUME).json == answers(items)
    assert server.repeats <= 4
    assert accounts(fanfold)["answered"] == 100


def test_a_result_that_cannot_be_stored_is_no_success(fanfold):
    fanfold.workflow('return await run.agent("x", label="work") * 50_000')
    failed = fanfold("run", "flow.py", "--model", "echo", "--json", code=1, **files_up_to(20_000))
    end = json.loads(failed.out.splitlines()[-1])
    assert (end["status"], end["result_persisted"]) == ("failed", False)
    assert fanfold.status()["status"] == "interrupted"

    assert fanfold(*RESUME).out == "x" * 50_000 + "\n"
    assert fanfold.result()["replay"]["fresh_calls"] == 0


def test_a_run_that_has_no_room_to_begin_is_refused(fanfold):
    fanfold.workflow(FAN_OUT)
    fanfold.items(2000)
    assert "Make room" in fanfold(*RUN, "--model", "echo", code=2, **files_up_to(4000)).err
    assert "has no runs" in fanfold("status", code=2).err


def test_a_worker_that_cannot_write_exits_and_its_calls_go_elsewhere(fanfold, broker):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(100)
    cramped = fanfold.worker(broker, **files_up_to(6000))
    running = fanfold.start(*RUN, "--model", "echo", "--broker", broker.url)
    assert "This worker exits" in cramped.wait(1).err
    fanfold.worker(broker)
    assert running.wait(0).json == items
    assert accounts(fanfold)["answered"] == 100


def test_a_real_disk_that_fills(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(150)
    (fanfold.root / ".fanfold").mkdir()
    mount = ("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", str(fanfold.root / ".fanfold"))
    script = f"""
        {" ".join(mount)}
        head -c 1970000 /dev/zero > .fanfold/filler
        "$0" {" ".join(RUN)} --workers 1 --concurrency 8 > first.out 2> first.err
        echo $? > first.code
        rm .fanfold/filler
        "$0" {" ".join(RESUME)} && "$0" verify >&2
    """
    done = Running(fanfold, [*unshare("--mount", trial=mount), "sh", "-c", script, FANFOLD]).wait(0)

    assert (fanfold.read("first.code"), fanfold.read("first.out")) == ("1\n", "")
    assert "No space left on device" in fanfold.read("first.err")
    assert "Traceback" not in fanfold.read("first.err")
    assert done.json == answers(items)
    assert server.repeats <= 8
    until(lambda: not fanfold.processes())
