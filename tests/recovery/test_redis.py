"""Redis may lose, repeat or withhold anything: the run goes on, and pays for nothing twice."""

import asyncio
import signal
import time

import pytest

from tests.recovery.helpers import accounts, effects, hold, let_go, once, queued, reported, settled, with_effects
from tests.support.flows import FAN_OUT, RUN, TWO_STAGES, answers
from tests.support.sandbox import until
from workers.cluster.keys import TICKET_SECONDS


def hold_past(server):
    """The server answers only as many requests as `allowed[0]` says."""
    allowed = [0]

    async def script(ask):
        number = server.total
        while number > allowed[0]:
            await asyncio.sleep(0.02)

    server.script = script
    return allowed


def test_redis_wiped_three_times_repeats_nothing(fanfold, server, broker):
    fanfold.workflow(TWO_STAGES)
    items = fanfold.items(100)
    allowed = hold_past(server)
    fanfold.worker(broker, "--slots", 8)
    running = fanfold.start(*RUN, "--broker", broker.url)

    for count, wipe in ((20, broker.restart), (70, lambda: broker.do("FLUSHALL")), (120, broker.restart)):
        allowed[0] = count
        until(lambda: server.total == allowed[0] + 8)
        until(lambda: queued(broker))
        wipe()
    allowed[0] = 1000

    assert running.wait(0).json == answers(answers(items))
    assert server.repeats == 0
    ended = accounts(fanfold)
    assert ended.pop("abandoned") >= 3
    assert ended == {"answered": 200}


def test_an_old_snapshot_brings_back_messages_but_repeats_nothing(fanfold, server, broker):
    with_effects(
        fanfold,
        """
        branches = [send("done"), send("running"), run.agent("done", label="ask"), run.agent("running", label="ask")]
        await run.parallel(branches)
        """,
    )
    hold(fanfold, "running")
    server.hold(lambda ask: ask.prompt == "running")
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: len(queued(broker)) == 4)
    broker.do("SAVE")
    fanfold.worker(broker)
    until(lambda: settled(fanfold) == 2 and server.total == 2 and len(effects(fanfold)) == 2)

    broker.restart()
    # It drops the copies of what it is running, and fails to claim the rest.
    until(lambda: reported(fanfold, "not_run") >= 2 and not queued(broker))
    let_go(fanfold)
    server.release()

    running.wait(0)
    assert (server.repeats, effects(fanfold)) == (0, once("done", "running"))


def test_a_message_that_arrives_twice_runs_once(fanfold, server, broker):
    with_effects(fanfold, 'await run.pipeline(run.items(), lambda i: run.parallel([send(i), run.agent(i, label="x")]))')
    items = fanfold.items(5)
    server.hold()
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: len(queued(broker)) == 10)
    messages = queued(broker)

    def repeat_all():
        for queue, message in messages:
            broker.do("LPUSH", queue, message)

    repeat_all()
    fanfold.worker(broker, "--slots", 5)
    until(lambda: server.total == 5 and settled(fanfold) == 5)
    # The first worker is full, so the copies of its calls go to the second. The commands have finished by now.
    repeat_all()
    fanfold.worker(broker)
    until(lambda: server.repeats or (reported(fanfold, "not_run") >= 10 and not queued(broker)))
    server.release()

    running.wait(0)
    assert (server.total, effects(fanfold)) == (5, once(*items))
    assert accounts(fanfold)["answered"] == 10


@pytest.mark.parametrize("outage", ["gone", "hung"])
def test_calls_in_flight_outlast_a_long_outage(fanfold, server, broker, outage):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(["slow", "early", "queued", "unsent"])
    allowed = hold_past(server)
    fanfold.worker(broker, "--slots", 2)
    running = fanfold.start(*RUN, "--broker", broker.url, "--concurrency", 3)
    until(lambda: server.total == 2)

    began = time.monotonic()
    broker.server.signal(signal.SIGKILL if outage == "gone" else signal.SIGSTOP)
    allowed[0] = 1
    until(lambda: settled(fanfold) == 1 and "The broker is away" in running.err)
    # Nothing shows that a limit has passed unused, so here the time itself is the state.
    until(lambda: time.monotonic() - began > TICKET_SECONDS + 1)
    broker.restart() if outage == "gone" else broker.server.signal(signal.SIGCONT)
    until(lambda: server.total == 3)
    allowed[0] = 1000

    assert running.wait(0).json == answers(items)
    assert server.repeats == 0


def test_a_private_redis_is_started_again(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(8)
    server.hold()
    running = fanfold.start(*RUN, "--workers", 1, "--slots", 2)
    until(lambda: server.total == 2)
    [redis] = [process for process in fanfold.processes() if process.name() in ("redis-server", "valkey-server")]
    redis.kill()
    server.release()

    assert running.wait(0).json == answers(items)
    assert server.repeats == 0
    until(lambda: not fanfold.processes())
