"""A resume asks only for what has no answer, whatever ended the run and whatever changed since."""

import json
import signal

from tests.recovery.helpers import accounts, reject, settled
from tests.support.flows import FAN_OUT, RESUME, RUN, TWO_STAGES, answers
from tests.support.model_server import Reply
from tests.support.sandbox import until


def test_two_failures_among_102_items_cost_four_requests(fanfold, server):
    fanfold.workflow(TWO_STAGES)
    items = fanfold.items(102)
    reject(server, "item-7", "item-93")
    fanfold(*RUN, code=1)
    assert server.total == 202

    assert fanfold(*RESUME).json == answers(answers(items))
    assert server.prompts_since(202) == ["item-7", "item-93", "re: item-7", "re: item-93"]
    replay = fanfold.result()["replay"]
    assert (replay["replayed_calls"], replay["fresh_calls"]) == (200, 4)
    assert (replay["diverged_at"]["name"], replay["diverged_at"]["reason"]) == ("first:item-7", "it failed before")
    assert "200 reused, 4 fresh" in fanfold("status").out
    assert accounts(fanfold) == {"answered": 204, "failed": 2}


def test_a_stopped_run_resumes(fanfold, server, cluster):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(10)
    server.hold(lambda ask: ask.prompt in items[4:] and ask.attempt == 1)
    running = fanfold.start(*RUN, "--concurrency", 3)
    until(lambda: server.total == 7)
    fanfold("stop")
    running.wait(130)
    until(lambda: server.in_flight == 0)

    server.release()
    assert fanfold(*RESUME).json == answers(items)
    assert server.prompts_since(7) == items[4:]


def test_failures_are_replayed_after_an_interruption_and_retried_after_an_ending(fanfold, server, cluster):
    fanfold.workflow("""
        try:
            first = await run.agent("risky", label="first")
        except CallFailed:
            first = "fallback"
        return await run.agent(first, label="second")
    """)

    server.hold(lambda ask: ask.prompt == "fallback")
    holding = server.script
    server.script = lambda ask: Reply("no", status=400) if server.total == 1 else holding(ask)
    running = fanfold.start("run", "flow.py")
    until(lambda: server.total == 2)
    running.kill()
    server.release()

    assert fanfold(*RESUME).out == "re: fallback\n"
    assert server.total == 2
    assert fanfold(*RESUME).out == "re: re: risky\n"
    assert server.prompts_since(2) == ["re: risky", "risky"]


def test_target_input_items_workspace_and_options_are_restored(fanfold):
    fanfold.workflow(
        'return await run.pipeline(run.items(), lambda item: run.agent(f"{style}{item}", label="work"))',
        name="flows/styled.py",
        parameters="run, style: str",
    )
    fanfold.items(["a", "b"])
    options = ("--model", "echo", "--concurrency", 3, "--workers", 1, "--run-name", "nightly", "--max-agents", 4)
    fanfold("run", "flows/styled.py", "--items", "items.txt", *options, "--", "é ")
    (fanfold.root / "items.txt").unlink()

    def launched():
        launch = json.loads((fanfold.run_dir() / "runtime" / "launch.json").read_text())
        return launch["model"], launch["place"], launch["workspace"], fanfold.result()["budget"]["concurrency"]

    assert fanfold(*RESUME, cwd=fanfold.root / "flows").json == ["é a", "é b"]
    assert launched() == ("echo", "on 1 private worker", ".fanfold/workspaces/nightly", 3)
    assert fanfold.result()["replay"]["fresh_calls"] == 0

    assert fanfold(*RESUME, "--concurrency", 5, "--embedded", "--", "new ").json == ["new a", "new b"]
    assert fanfold(*RESUME).json == ["new a", "new b"]
    assert launched() == ("echo", "embedded", ".fanfold/workspaces/nightly", 5)
    assert "--max-agents" in fanfold(*RESUME, "--", "over the cap ", code=1).err


def test_an_edit_pays_for_what_it_changed_and_a_revert_for_nothing(fanfold, server, cluster):
    fanfold.workflow(TWO_STAGES)
    items = fanfold.items(3)
    fanfold(*RUN)

    cosmetic = TWO_STAGES.replace('label="first"', 'label="first", title="Hello"')
    fanfold.workflow(f'await run.parallel([run.agent("added", label="new")])\n{cosmetic}')
    fanfold(*RESUME, "--concurrency", 1)
    assert server.prompts_since(6) == ["added"]

    fanfold.workflow(TWO_STAGES.replace("agent(text,", 'agent(text + "!",'))
    assert fanfold(*RESUME).json == [f"re: re: {item}!" for item in items]
    assert server.prompts_since(7) == [f"re: {item}!" for item in items]

    fanfold.workflow(TWO_STAGES)
    assert fanfold(*RESUME).json == answers(answers(items))
    assert server.total == 10


def test_answers_follow_items_that_are_reordered_added_or_removed(fanfold, server, cluster):
    server.script = lambda ask: f"{ask.prompt}#{ask.attempt}"
    fanfold.workflow(FAN_OUT)
    fanfold.items(["a", "b", "c", "b"])
    assert fanfold(*RUN, "--concurrency", 1).json == ["a#1", "b#1", "c#1", "b#2"]

    fanfold.items(["new", "b", "c", "b", "b"])
    assert fanfold(*RESUME, "--items", "items.txt").json == ["new#1", "b#1", "c#1", "b#2", "b#3"]
    fanfold.items(["c", "a"])
    assert fanfold(*RESUME, "--items", "items.txt").json == ["c#1", "a#1"]
    assert server.prompts_since(4) == ["b", "new"]


def test_a_run_resumes_in_each_other_place(fanfold, server, broker):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(6)
    server.hold(lambda ask: ask.prompt == "item-5" and ask.attempt == 1)
    running = fanfold.start(*RUN, "--embedded")
    until(lambda: settled(fanfold) == 5 and server.total == 6)
    running.signal(signal.SIGINT)
    running.wait(130)

    fanfold.worker(broker)
    assert fanfold(*RESUME, "--broker", broker.url).json == answers(items)
    assert fanfold(*RESUME, "--workers", 1).json == answers(items)
    assert server.prompts_since(6) == ["item-5"]


def test_resuming_an_older_run_uses_its_whole_lineage(fanfold):
    fanfold.workflow(FAN_OUT)
    fanfold.items(2)
    first = fanfold(*RUN, "--model", "echo").run_id
    items = fanfold.items(3)
    second = fanfold("run", "--resume", first, "--items", "items.txt").run_id

    assert fanfold("run", "--resume", first).json == items
    status = fanfold.status()
    assert (status["resumed_from"], status["replay"]["fresh_calls"]) == (second, 0)


def test_now_and_random_replay_in_each_branch(fanfold):
    fanfold.workflow("""
        async def draw(item):
            return await run.agent(f"{run.now().isoformat()} {run.random()} {run.random()}", label="work")

        return dict(zip(run.items(), await run.pipeline(run.items(), draw)))
    """)
    fanfold.items(["a", "b"])
    drawn = fanfold(*RUN, "--model", "echo").json
    assert len({number for text in drawn.values() for number in text.split()[1:]}) == 4

    fanfold.items(["c", "b", "a"])
    resumed = fanfold(*RESUME, "--items", "items.txt").json
    assert resumed.pop("c") > max(drawn.values())
    assert resumed == drawn
    assert fanfold(*RUN, "--model", "echo").json["a"] != drawn["a"]


def test_transient_provider_errors_are_retried_after_a_wait(fanfold, server):
    statuses = {1: Reply("busy", status=429, headers={"retry-after": "1"}), 2: Reply("oops", status=503)}
    server.script = lambda ask: statuses.get(ask.attempt)
    fanfold.workflow('return await run.agent("hello", label="work")')
    assert fanfold("run", "flow.py").out == "re: hello\n"
    first, second, third = (ask.at for ask in server.asks)
    assert second - first >= 0.99
    assert third - second >= 0.49
