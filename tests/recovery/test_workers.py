"""Faults of workers that a run gets over by itself."""

import asyncio
import signal

from tests.recovery.helpers import accounts, effects, hold, let_go, on_host, records, reported, settled, with_effects
from tests.support.flows import FAN_OUT, RUN, answers
from tests.support.sandbox import until


def test_a_killed_worker_costs_only_its_calls_in_flight(fanfold, server, broker):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(40)
    server.hold(lambda ask: ask.prompt in items[20:])
    doomed = fanfold.worker(broker, "--slots", 3)
    fanfold.worker(broker, "--slots", 5)
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: server.total == 28)
    doomed.kill()
    until(lambda: sum("worker_lost" in record for record in records(fanfold, "replay.ndjson", "abandoned")) == 3)
    server.release()

    assert running.wait(0).json == answers(items)
    assert server.repeats == 3
    assert accounts(fanfold)["answered"] == 40


def test_a_worker_killed_on_another_host_is_known_by_its_silence(fanfold, broker):
    with_effects(fanfold, 'await send("build", idempotent=True)')
    hold(fanfold, "build")
    doomed = fanfold.worker(broker, env=on_host(fanfold, "far"))
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: effects(fanfold))
    fanfold.worker(broker)
    doomed.kill()
    let_go(fanfold)

    running.wait(0)
    assert effects(fanfold) == {"build": 2}


def test_a_private_worker_is_replaced(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(6)
    server.hold(lambda ask: ask.prompt in items[4:] and ask.attempt == 1)
    running = fanfold.start(*RUN, "--workers", 1)
    until(lambda: server.total == 6 and settled(fanfold) == 4)
    [worker] = fanfold.find("workers.cluster")
    worker.kill()

    assert running.wait(0).json == answers(items)
    assert server.prompts_since(6) == items[4:]
    until(lambda: not fanfold.processes())


def test_a_frozen_worker_is_passed_over_and_changes_nothing_when_it_wakes(fanfold, server, broker):
    fanfold.workflow("""
        first = await run.pipeline(run.items(), lambda item: run.agent(item, label="work"))
        await run.agent("last", label="last")
        return first
    """)
    items = fanfold.items(3)
    held = {*items, "last"}

    async def script(ask):
        while ask.attempt == 1 and ask.prompt in held:
            await asyncio.sleep(0.02)
        return f"{ask.prompt}#{ask.attempt}"

    server.script = script
    frozen = fanfold.worker(broker)
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: server.total == 3)
    frozen.signal(signal.SIGSTOP)
    held.difference_update(items)
    fanfold.worker(broker)
    until(lambda: server.counts["last"])
    frozen.signal(signal.SIGCONT)
    until(lambda: len(records(fanfold, "replay.ndjson", "surplus")) == 3)
    held.clear()

    second_answers = [f"{item}#2" for item in items]
    assert running.wait(0).json == second_answers
    resumed = fanfold("run", "--resume", "last")
    assert resumed.json == second_answers
    assert "To go on there, give --broker" in resumed.err
    assert server.total == 7
    assert accounts(fanfold)["answered"] == 4


def test_the_only_worker_is_waited_for_while_it_is_frozen(fanfold, server, broker):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(6)
    server.hold()
    worker = fanfold.worker(broker, "--slots", 3)
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: server.total == 3)
    worker.signal(signal.SIGSTOP)
    server.release()
    # By then its silence, and the time that the others have been queued, are both past every limit.
    until(lambda: "No worker is listening" in running.err)
    worker.signal(signal.SIGCONT)

    assert running.wait(0).json == answers(items)
    assert server.repeats == 0


def test_a_run_waits_for_its_first_worker_and_for_the_next(fanfold, server, broker):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(6)
    server.hold()
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: "No worker is listening" in running.err)
    assert "No worker is listening" in fanfold("status").out

    leaving = fanfold.worker(broker, "--slots", 2)
    until(lambda: server.total == 2)
    leaving.signal(signal.SIGTERM)
    server.release()
    leaving.wait(0)
    assert reported(fanfold) == server.total
    fanfold.worker(broker)

    assert running.wait(0).json == answers(items)
    assert accounts(fanfold)["answered"] == server.total == 6


def test_a_call_that_keeps_killing_its_worker_fails_alone(fanfold):
    # Neighbours outlast the poison whenever they share a worker with it, and so die with it.
    fanfold.write(
        "work.sh",
        """
        echo "$1" >> tries
        if [ "$1" = poison ]; then sleep 0.1; kill -9 $PPID; else sleep 0.3; fi
        """,
    )
    fanfold.workflow("""
        work = lambda item: run.command(["sh", "work.sh", item], label="work", idempotent=True)
        return [outcome.cause for outcome in await run.pipeline(run.items(), work, on_failure="collect")]
    """)
    fanfold.items(["a", "b", "poison", "c", "d", "e"])

    assert fanfold(*RUN, "--workers", 1).json == [None, None, "worker-lost", None, None, None]
    assert fanfold.read("tries").split().count("poison") <= 4
    assert accounts(fanfold)["failed"] == 1

    (fanfold.root / "tries").unlink()
    assert fanfold("run", "--resume", "last").json[2] == "worker-lost"
    assert fanfold.read("tries") == "poison\n"
