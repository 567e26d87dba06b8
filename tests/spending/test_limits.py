"""Rate limits, outages and a shared fleet, on real processes."""

import itertools

import pytest

from orchestrator import launch
from tests.support.flows import FAN_OUT, RUN, answers
from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.support.terminal import Terminal

QUOTA = Reply("You exceeded your current quota", status=429, code="insufficient_quota")


def test_two_runs_together_keep_to_a_configured_concurrency_and_rate(fanfold, server):
    fanfold.use(server, more="limits = { concurrency = 5, requests_per_minute = 1200 }")
    server.script = lambda ask: Reply(f"re: {ask.prompt}", delay=0.15)
    items = fanfold.items(30)
    fanfold.workflow(FAN_OUT)
    runs = [fanfold.start(*RUN, "--embedded"), fanfold.start(*RUN, "--workers", "1")]
    assert [running.wait(0).json for running in runs] == [answers(items)] * 2
    assert (server.total, server.most_in_flight <= 5) == (60, True)
    # Five may be on their way at any moment. The concurrency alone would allow 33 a second.
    assert all(count <= 8 + 20 * (ask.at - server.asks[0].at) for count, ask in enumerate(server.asks))


def test_a_limit_that_one_run_meets_holds_another(fanfold, server):
    limited = Reply("slow down", status=429, headers={"Retry-After": "2"})
    server.script = lambda ask: limited if server.total == 1 else None
    other = fanfold.workflow(FAN_OUT, "other.py")
    fanfold.workflow('await run.agent("first", label="x"); await asyncio.sleep(600)')
    fanfold.start("run", "flow.py")
    until(lambda: any("counted_from" in path.read_text() for path in fanfold.root.glob(".fanfold/limits/*")))
    assert launch(other, project=fanfold.root, items=["second"]).result == ["re: second"]
    assert next(ask.at for ask in server.asks if ask.prompt == "second") - server.asks[0].at >= 2


def test_a_configured_rate_spaces_requests(fanfold, server):
    fanfold.use(server, more="limits = { requests_per_minute = 600 }")
    fanfold.items(30)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--concurrency", "1")
    # One at a time, the last can't be let go until the first has come.
    assert server.asks[-1].at - server.asks[0].at >= 2.7


def test_waiting_for_a_rate_limit_uses_up_neither_retries_nor_the_timeout(fanfold, server, place):
    limited = Reply("slow down", status=429, headers={"Retry-After": "3"})
    server.script = lambda ask: limited if ask.prompt == "limited" and ask.attempt <= 3 else None
    fanfold.workflow("""
        await run.pipeline(range(8), lambda n: run.agent(f"warm up {n}", label="first"))
        return await run.agent("limited", label="x", retries=0, timeout=8)
    """)
    assert fanfold("run", "flow.py", *place).out == "re: limited\n"
    assert all(later.at - ask.at >= 3 for ask, later in itertools.pairwise(server.asks[8:]))


@pytest.mark.parametrize("error", [QUOTA, Reply("down", status=503), Reply("broken", status=500)])
def test_an_outage_pauses_the_model_and_no_item_fails(fanfold, server, error):
    sent_into_it = []

    def script(ask):
        if server.total > 50 and not over:
            sent_into_it.append(ask.prompt)
            return error
        return None

    over, server.script = False, script
    items = fanfold.items(200)
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN, "--concurrency", "20", "--retries", "1")
    until(lambda: "are paused" in running.err)
    assert error.text in until(lambda: fanfold.status()["notice"])
    before_a_probe = len(sent_into_it)
    until(lambda: len(sent_into_it) > before_a_probe)
    over = True
    done = running.wait(0)
    assert (done.json, "no longer paused" in done.err) == (answers(items), True)
    assert len(sent_into_it) <= 20 + 6


def test_three_bad_items_that_were_sent_with_good_ones_are_no_outage(fanfold, server):
    server.script = lambda ask: Reply("no", status=503) if ask.prompt[-1] in "123" else Reply("fine", delay=0.5)
    fanfold.items(10)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--retries", "1", code=1)
    assert fanfold.result()["failed_calls"] == 3


@pytest.mark.parametrize("status", [500, 503])
def test_calls_that_always_fail_are_no_outage(fanfold, server, status):
    server.script = lambda ask: Reply("no", status=status) if ask.prompt.endswith("3") else None
    fanfold.items(50)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--retries", "1", "--concurrency", "8", code=1)
    assert fanfold.result()["failed_calls"] == 5
    fanfold("run", "--resume", "last", code=1)
    assert fanfold.result()["failed_calls"] == 5


@pytest.mark.parametrize("error", [QUOTA, Reply("a daily limit", status=429, headers={"Retry-After": "86400"})])
def test_a_paused_run_says_why_and_a_stop_ends_it(fanfold, server, error):
    server.script = lambda _: error
    fanfold.items(5)
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN)
    until(lambda: "are paused" in running.err)
    assert error.text in running.err
    fanfold("stop")
    running.wait(130)
    server.script = lambda _: None
    assert len(fanfold("run", "--resume", "last").json) == 5


def test_a_small_run_is_not_stuck_behind_a_large_one(fanfold, server, broker):
    server.hold()
    fanfold.items(400)
    fanfold.workflow(FAN_OUT)
    fanfold.workflow('return await run.pipeline(range(10), lambda n: run.agent(f"small {n}", label="x"))', "small.py")
    fanfold.worker(broker, "--slots", "4")
    large = fanfold.start(*RUN, "--broker", broker.url, "--concurrency", "400")
    until(lambda: server.in_flight == 4)
    small = fanfold.start("run", "small.py", "--broker", broker.url)
    until(lambda: sum(broker.do("LLEN", queue) for queue in broker.do("KEYS", "fanfold.*")) == 406)
    server.release()
    small.wait(0), large.wait(0)
    assert max(place for place, ask in enumerate(server.asks) if ask.prompt.startswith("small")) < 60


def test_a_queue_goes_to_its_workers_and_one_with_none_is_reported(fanfold, server, broker):
    fanfold.workflow("""
        await run.agent("plain", label="plain")
        await run.agent("special", label="special", queue="gpu")
        return (await run.command(["sh", "-c", "echo $WHICH"], label="where", queue="gpu")).stdout
    """)
    fanfold.worker(broker, env={"WHICH": "default"})
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: "fanfold worker --queue gpu" in running.err)
    assert server.prompts_since(0) == ["plain"]
    fanfold.worker(broker, "--queue", "gpu", env={"WHICH": "gpu"})
    assert running.wait(0).out == "gpu\n"
    assert fanfold("run", "flow.py", "--embedded", env={"WHICH": "here"}).out == "here\n"


@pytest.mark.parametrize("embedded", [True, False])
def test_commands_wait_for_a_process_slot_and_agents_do_not(fanfold, server, broker, embedded):
    fanfold.workflow("""
        script = "echo began >> began; until [ -e go ]; do sleep 0.05; done"
        commands = [run.command(["sh", "-c", script], label="c") for _ in range(5)]
        await run.parallel([*commands, run.agent("hi", label="a")])
    """)
    if not embedded:
        fanfold.worker(broker, "--process-slots", "2")
    place = ["--embedded"] if embedded else ["--broker", broker.url]
    running = fanfold.start("run", "flow.py", *place, env={"FANFOLD_PROCESS_SLOTS": "2"})
    until(lambda: server.answered == 1 and fanfold.read("began").count("began") >= 2)
    assert fanfold.read("began").count("began") == 2
    assert sum(broker.do("LLEN", queue) for queue in broker.do("KEYS", "fanfold.*")) == (0 if embedded else 3)
    fanfold.write("go", "")
    running.wait(0)
    assert fanfold.read("began").count("began") == 5


@pytest.mark.parametrize("bad", [range(4, 8), range(9, 14)], ids=["in the middle", "at the end"])
def test_a_stretch_of_bad_items_that_fills_every_slot_is_no_endless_outage(fanfold, server, bad):
    server.script = lambda ask: Reply("no", status=500) if int(ask.prompt[5:]) in bad else None
    fanfold.items(14)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--retries", "1", "--concurrency", "3", code=1)
    assert (fanfold.result()["failed_calls"], server.answered) == (len(bad), 14 - len(bad))


def test_last_calls_that_always_get_a_503_are_no_endless_outage(fanfold, server, monkeypatch):
    monkeypatch.setattr("orchestrator.engine.health._PATIENCE_SECONDS", 0.1)
    server.script = lambda ask: Reply("no", status=503) if ask.prompt > "item-2" else None
    result = launch(fanfold.workflow(FAN_OUT), project=fanfold.root, items=fanfold.items(7), concurrency=3, retries=1)
    assert (result.failed_calls, server.answered, b"are paused" in fanfold.evidence()) == (4, 3, True)


@pytest.mark.parametrize("broken", ["pace.Pace.take", "station.Station.wait_for_turn"])
def test_an_error_in_the_pacing_ends_the_run(fanfold, server, monkeypatch, broken):
    monkeypatch.setattr(f"orchestrator.engine.{broken}", None)
    fanfold.use(server, more="limits = { concurrency = 5 }")
    assert "can't be paced" in launch("live-smoke", project=fanfold.root).error


def test_a_request_too_large_for_the_limit_fails_at_once(fanfold, server):
    server.script = lambda _: Reply("Request too large for m on tokens per min", status=429)
    assert "too large" in fanfold("run", "live-smoke", code=1).err
    assert server.total == 1


def test_a_configured_token_rate_counts_the_tokens_that_were_really_used(fanfold, server):
    fanfold.use(server, more="limits = { tokens_per_minute = 600000 }")
    server.script = lambda _: Reply("fine", tokens=(2500, 2500))
    fanfold.items(7)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--concurrency", "1")
    # Each answer uses half a second's worth. By the prompts alone, all seven would fit in a fifth of one.
    assert server.asks[-1].at - server.asks[0].at >= 2.5


def test_the_panel_says_why_a_model_is_paused(fanfold, server):
    server.script = lambda _: QUOTA
    terminal = Terminal(fanfold, "run", "live-smoke")
    terminal.expect(r"calls/s[^╰]*Calls to m are paused")
    server.script = lambda _: None
    terminal.wait(0)
