"""`up`, `scale` and `down` under a detached run. The model server's count is the judge."""

import asyncio
import shlex

from tests.fleet.support import detach, kill_at_once, lineage, live_workers
from tests.support.flows import FAN_OUT, answers
from tests.support.sandbox import KEY, until

RUN = ("flow.py", "--items", "items.txt")


def let_through(server, count):
    """Requests wait unless they are among the first `allowed[0]` to arrive."""
    allowed = [count]

    async def script(ask):
        number = server.total
        while number > allowed[0]:
            await asyncio.sleep(0.05)

    server.script = script
    return allowed


def test_1500_calls_scaled_from_one_worker_to_three_and_back_are_each_asked_once(fanfold, server):
    allowed = let_through(server, 300)
    items = fanfold.items(1500)
    fanfold.workflow(FAN_OUT)
    fanfold("up", "--workers", "1", "--slots", "10")
    run_id = detach(fanfold, *RUN, "--concurrency", "30", env={"TEST_KEY": ""})  # the key is the workers'
    until(lambda: (server.total, server.in_flight) == (310, 10))

    fanfold("scale", "3")
    until(lambda: server.in_flight == 30)
    allowed[0] = 900
    until(lambda: server.total == 930)
    fanfold("scale", "1")
    until(lambda: sorted((w.draining, w.in_flight) for w in live_workers(fanfold)) == [(0, 10), (1, 10), (1, 10)])
    allowed[0] = 2000
    assert fanfold("result", run_id, "--wait").json == answers(items)
    assert (server.total, server.repeats, len(lineage(fanfold, run_id))) == (1500, 0, 1)
    until(lambda: len(fanfold.find("workers.cluster")) == 1)
    assert KEY.encode() not in fanfold.evidence()


def test_after_everything_is_killed_up_alone_finishes_the_run_and_down_only_pauses_it(fanfold, server):
    allowed = let_through(server, 20)
    items = fanfold.items(60)
    fanfold.workflow(FAN_OUT)
    fanfold("up", "--workers", "1")
    url = fanfold.read(".fanfold/secrets/broker-url")
    run_id = detach(fanfold, *RUN, "--concurrency", "5")
    until(lambda: server.total == 25)
    kill_at_once(fanfold.processes())
    until(lambda: not fanfold.processes() and not server.in_flight)
    assert "fanfold up" in fanfold("result", run_id, "--wait", code=1).err

    allowed[0] = 40
    fanfold("up", "--workers", "1")
    assert fanfold.read(".fanfold/secrets/broker-url") == url  # so that workers elsewhere find it again
    following = fanfold.start("logs", run_id, "--follow")
    until(lambda: server.total == 45 and "resuming" in following.out)
    going_down = fanfold.start("down")
    until(lambda: [worker.draining for worker in live_workers(fanfold)] == [True])
    allowed[0] = 100
    assert run_id in going_down.wait(0).out

    until(lambda: "fanfold up" in following.err)
    fanfold("up", "--workers", "1")
    assert fanfold("result", run_id, "--wait").json == answers(items)
    assert server.repeats == 5  # those in flight at the kill, and none for the drain
    journal = following.wait(0).out
    assert [journal.count(f"Run {run.id}: flow") for run in lineage(fanfold, run_id)] == [1, 1, 1]


def test_listen_prints_a_command_that_joins_with_no_secret_in_it(fanfold, broker):
    for bad in (["--listen", "a..b"], ["--listen", "127.0.0.1", "--port", str(broker.port)]):
        assert "--listen" in fanfold("up", *bad, code=2).err
    assert "fanfold up" in fanfold("scale", "2", code=2).err
    said = fanfold("up", "--workers", "0", "--listen", "127.0.0.1").out
    password = fanfold.read(".fanfold/secrets/broker-url").split(":")[2].partition("@")[0]
    [command] = [shlex.split(line) for line in said.splitlines() if "fanfold worker" in line]
    worker = fanfold.start(*command[1:], cwd=fanfold.scratch)
    fanfold("run", "live-smoke", "--model", "echo")
    assert password not in said + worker.err
    assert password.encode() not in fanfold.evidence()

    [server] = fanfold.find("fleet.serve")
    server.kill()
    until(lambda: [other for other in fanfold.find("fleet.serve") if other != server])
