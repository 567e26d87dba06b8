"""Caps, judged by the model server's own ledger."""

import random
import re
import shlex

import pytest

from tests.support.flows import FAN_OUT, RESUME, RUN, answers
from tests.support.model_server import Reply
from tests.support.sandbox import until

# A token costs a thousandth of a dollar.
PRICED = "price = { input = 1000, output = 1000 }\nmax_output_tokens = 40"


class Ledger:
    """Bills a request when it arrives, whether or not anyone hears the answer."""

    def __init__(self, server, turns=1):
        self.tokens = 0
        self.turns = turns
        self.paid = []
        self._random = random.Random(5)
        server.script = self.answer

    def answer(self, ask):
        used = (8 * len(ask.body["messages"]), self._random.randint(10, 40))
        self.tokens += sum(used)
        self.paid.append((ask.prompt, ask.turn))
        tools = [("no_such_tool", {})] if ask.turn < self.turns else []
        return Reply(f"re: {ask.prompt}", tokens=used, tools=tools, delay=self._random.random() / 5)

    @property
    def repeats(self):
        return len(self.paid) - len(set(self.paid))


def advised(done):
    return shlex.split(re.search(r"fanfold (run --resume .*)", done.err)[1])


@pytest.mark.parametrize(("turns", "count"), [(1, 900), (4, 220)])
def test_spend_nears_the_cap_and_never_passes_it_and_a_higher_cap_repeats_nothing(fanfold, server, turns, count):
    fanfold.use(server, more=PRICED)
    ledger, items = Ledger(server, turns), fanfold.items(count)
    fanfold.workflow(FAN_OUT)
    done = fanfold(*RUN, "--workers", "2", "--concurrency", "200", "--max-cost", "25", code=1)
    assert 22_500 <= ledger.tokens <= 25_000
    result = fanfold.result()
    assert (result["status"], result["failure"]["cause"], result["failed_calls"]) == ("failed", "budget", 0)
    assert result["usage"]["cost"] == pytest.approx(ledger.tokens / 1000)
    assert result["budget"]["spent_cost"] == pytest.approx(ledger.tokens / 1000)
    fanfold(*RESUME, "--embedded", code=1)
    assert ledger.tokens <= 25_000
    assert advised(done)[-2:] == ["--max-cost", "50"]
    assert fanfold(*advised(done)[:-1], "100", "--embedded").json == answers(items)
    assert (len(ledger.paid), ledger.repeats) == (count * turns, 0)
    fanfold("verify")


@pytest.mark.parametrize(("place", "turns"), [(["--embedded"], 1), (["--workers", "2"], 4)])
def test_a_kill_and_a_resume_never_pass_the_cap(fanfold, server, place, turns):
    fanfold.use(server, more=PRICED)
    ledger = Ledger(server, turns)
    fanfold.items(2000)
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN, *place, "--concurrency", "200", "--max-tokens", "25000")
    until(lambda: ledger.tokens > 8000)
    running.kill()
    fanfold(*RESUME, code=1)
    until(lambda: not fanfold.processes())
    assert fanfold.result()["failure"]["cause"] == "budget"
    assert ledger.tokens <= fanfold.result()["budget"]["spent_tokens"] <= 25_000


def test_a_model_with_no_output_limit_is_given_one(fanfold, server):
    fanfold.items(1)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--max-tokens", "40000")
    assert server.asks[0].body["max_tokens"] == 2000


def test_max_agents_counts_the_lineage_and_not_what_it_reuses(fanfold, server):
    items = fanfold.items(20)
    fanfold.workflow(FAN_OUT.replace('"work"))', '"work"), on_failure="collect")'))
    fanfold(*RUN, "--max-agents", "12", code=1)
    assert server.total == 12
    fanfold(*RESUME, code=1)
    assert server.total == 12
    assert [outcome["value"] for outcome in fanfold(*RESUME, "--max-agents", "20").json] == answers(items)
    fanfold(*RESUME, "--max-agents", "1")
    assert (server.total, fanfold.result()["usage"]["input_tokens"]) == (20, 0)


def test_a_workflow_cannot_catch_its_budget(fanfold, server):
    fanfold.workflow("""
        for _ in range(5):
            try:
                await run.try_agent("hi", label="x")
            except BaseException:
                pass
        return "fine"
    """)
    fanfold("run", "flow.py", "--max-agents", "2", code=1)
    assert (server.total, fanfold.result()["failure"]["cause"]) == (2, "budget")


def test_max_failures(fanfold, server):
    server.script = lambda ask: Reply("no", status=400) if ask.prompt[-1] in "13" else None
    fanfold.items(100)
    fanfold.workflow(FAN_OUT)
    done = fanfold(*RUN, "--max-failures", "3", "--concurrency", "1", code=1)
    assert (server.total <= 13, fanfold.result()["failed_calls"]) == (True, 3)
    assert advised(done)[-2:] == ["--max-failures", "6"]


def test_max_runtime_ends_a_run_that_hangs_and_counts_earlier_runs(fanfold, server):
    server.hold()
    items = fanfold.items(3)
    fanfold.workflow(FAN_OUT)
    assert "--max-runtime 1" in fanfold(*RUN, "--max-runtime", "1", code=1).err
    server.release()
    asked = server.total
    fanfold(*RESUME, code=1)
    assert server.total == asked
    assert fanfold(*RESUME, "--max-runtime", "600").json == answers(items)


def test_a_soft_cap_starts_no_call_once_it_is_reached(fanfold, server):
    fanfold.items(50)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--soft-max-tokens", "100", "--concurrency", "1", code=1)
    assert server.total == 7


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--max-cost", "5"], "no known price"),
        (["--soft-max-cost", "5"], "no known price"),
        (["--max-tokens", "5000", "--model", "codex"], "--soft-max-tokens"),
        (["--max-cost", "0"], "above 0"),
        (["--max-cost", "nan"], "above 0"),
        (["--max-agents", "-1"], "at least 1"),
    ],
)
def test_a_cap_that_cannot_be_enforced_is_refused(fanfold, server, options, words):
    fanfold.items(1)
    fanfold.workflow(FAN_OUT)
    assert words in fanfold(*RUN, *options, code=2).err
    assert server.total == 0


def test_a_known_price_needs_no_setting(fanfold, server):
    fanfold.items(3)
    fanfold.workflow(FAN_OUT)
    env = {"ANTHROPIC_BASE_URL": server.origin, "ANTHROPIC_API_KEY": "none"}
    fanfold(*RUN, "--model", "anthropic:claude-haiku-4-5", "--max-cost", "1", env=env)
    assert fanfold.result()["budget"]["spent_cost"] == pytest.approx(3 * 35e-6)


def test_a_wrong_key_stops_the_run_after_a_few_calls(fanfold, server):
    server.script = lambda _: Reply("Incorrect API key", status=401)
    items = fanfold.items(500)
    fanfold.workflow(FAN_OUT)
    done = fanfold(*RUN, "--concurrency", "4", code=1)
    assert (server.total < 16, "Incorrect API key" in done.err) == (True, True)
    server.script = lambda _: None
    assert fanfold(*RESUME).json == answers(items)


def test_quick_failures_do_not_stop_a_run_whose_slow_calls_succeed(fanfold, server):
    server.hold()
    held = server.script
    server.script = lambda ask: Reply("too long", status=400) if ask.prompt.startswith("bad") else held(ask)
    fanfold.items(["slow", *(f"bad-{n}" for n in range(20)), "last"])
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN, "--concurrency", "2")
    until(lambda: server.total == 9)
    server.release()
    running.wait(1)
    assert (server.total, fanfold.result()["failed_calls"]) == (22, 20)


def test_a_rate_limit_met_while_calls_wait_for_the_budget_holds_nothing_up(fanfold, server):
    fanfold.use(server, more=PRICED)
    limited = Reply("slow down", status=429, headers={"Retry-After": "0.1"})
    server.script = lambda ask: limited if server.total == 20 else Reply(f"re: {ask.prompt}", tokens=(1, 1), delay=0.2)
    items = fanfold.items(200)
    fanfold.workflow(FAN_OUT)
    assert fanfold(*RUN, "--concurrency", "200", "--max-tokens", "3200").json == answers(items)


def test_the_agents_that_max_agents_admits_run_to_their_ends(fanfold, server):
    fanfold.use(server, more="limits = { concurrency = 50 }")
    ledger = Ledger(server, turns=3)
    fanfold.items(100)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--max-agents", "40", "--concurrency", "100", code=1)
    assert (len(ledger.paid), fanfold.status()["calls"]["completed"]) == (120, 40)


def test_a_call_that_is_sent_again_is_another_agent(fanfold, server):
    server.hold()
    fanfold.items(2)
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN, "--max-agents", "3")
    until(lambda: server.in_flight == 2)
    running.kill()
    server.release()
    fanfold(*RESUME, code=1)
    assert server.total == 3


def test_at_a_cap_running_calls_finish_and_queued_ones_never_start(fanfold, server):
    server.script = lambda _: until(lambda: fanfold.read("began")) and Reply("no", status=400)
    fanfold.workflow("""
        script = "echo began >> began; until [ -e go ]; do sleep 0.05; done"
        await run.parallel([run.agent("hi", label="a"), *(run.command(["sh", "-c", script], label="c") for _ in "123")])
    """)
    running = fanfold.start("run", "flow.py", "--max-failures", "1", env={"FANFOLD_PROCESS_SLOTS": "1"})
    until(lambda: "failed" in fanfold("logs", code=None).out)
    fanfold.write("go", "")
    running.wait(1)
    status = fanfold.status()
    assert (fanfold.read("began"), status["calls"]["completed"], status["unconfirmed"]) == ("began\n", 1, [])


def test_a_small_cap_is_used_and_one_too_small_for_any_request_names_one_that_will_do(fanfold, server):
    fanfold.items(100)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--max-tokens", "900", code=1)
    assert 750 < 15 * server.total <= 900
    fanfold.use(server, more="max_output_tokens = 5000")
    asked = server.total
    done = fanfold(*RUN, "--max-tokens", "300", code=1)
    assert server.total == asked
    fanfold(*advised(done))


def test_once_the_time_is_up_a_running_call_finishes_and_no_other_starts(fanfold, server):
    fanfold.workflow("""
        session = run._session
        async def late():
            while not session.halting.halt:
                await asyncio.sleep(0.01)
            open("go", "w").close()
            await run.agent("late", label="late")
        await run.parallel([run.command(["sh", "-c", "until [ -e go ]; do sleep 0.01; done"], label="running"), late])
    """)
    fanfold("run", "flow.py", "--max-runtime", "5", code=1)
    status = fanfold.status()
    assert (status["failure"]["cause"], status["calls"]["completed"], server.total) == ("budget", 1, 0)
