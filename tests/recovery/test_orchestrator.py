"""`kill -9` of the orchestrator, in each place of execution."""

from tests.recovery.helpers import accounts, effects, hold, let_go, once, queued, reported, settled, with_effects
from tests.support.flows import FAN_OUT, RESUME, RUN, TWO_STAGES, answers
from tests.support.sandbox import until


def test_on_a_cluster_the_resume_adopts_calls_that_finished_and_calls_that_still_run(fanfold, server, broker):
    fanfold.env["FANFOLD_BROKER"] = broker.url
    fanfold.worker(broker, "--slots", 8)
    fanfold.workflow(TWO_STAGES)
    items = fanfold.items(60)

    server.hold(lambda ask: server.total > 20)
    running = fanfold.start(*RUN)
    until(lambda: server.total == 28 and settled(fanfold) == 20)
    running.kill()
    assert fanfold.status()["status"] == "interrupted"

    resumed = fanfold.start(*RESUME)
    until(lambda: "resuming" in resumed.err)
    resumed.kill()
    server.release()
    until(lambda: reported(fanfold) >= 28)

    assert fanfold(*RESUME).json == answers(answers(items))
    assert server.repeats == 0
    assert accounts(fanfold)["answered"] == 120


def test_a_resume_waits_for_calls_in_flight_and_counts_them_in_its_concurrency(fanfold, server, cluster):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(12)
    server.hold(lambda ask: ask.prompt in items[:3])
    running = fanfold.start(*RUN, "--concurrency", 3)
    until(lambda: server.total == 3)
    running.kill()

    resumed = fanfold.start(*RESUME, "--concurrency", 4)
    until(lambda: settled(fanfold) == 9)
    server.release()
    assert resumed.wait(0).json == answers(items)
    assert (server.repeats, server.most_in_flight) == (0, 4)


def test_a_running_command_is_adopted_and_not_run_again(fanfold, cluster):
    with_effects(fanfold, 'return [(await send(text)).stdout for text in ("first", "second")]')
    hold(fanfold, "first")
    running = fanfold.start("run", "flow.py")
    until(lambda: effects(fanfold))
    running.kill()
    assert fanfold.status()["unconfirmed"] == []
    assert "still running" in fanfold("reconcile", "last", "--all", "--retry", code=2).err

    resumed = fanfold.start(*RESUME)
    until(lambda: "resuming" in resumed.err)
    let_go(fanfold)
    assert resumed.wait(0).json == ["did first\n", "did second\n"]
    assert effects(fanfold) == once("first", "second")


def test_a_queued_command_gets_no_permit_from_a_dead_orchestrator(fanfold, broker):
    with_effects(fanfold, 'await send("mail")')
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: queued(broker))
    running.kill()
    fanfold.worker(broker)
    until(lambda: reported(fanfold, "not_run"))
    assert not effects(fanfold)

    fanfold(*RESUME, "--broker", broker.url)
    assert effects(fanfold) == once("mail")


def test_queued_calls_stop_starting_once_nobody_renews_their_tickets(fanfold, server, broker):
    fanfold.workflow(FAN_OUT)
    fanfold.items(3)
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: queued(broker))
    running.kill()
    until(lambda: not broker.do("KEYS", "fanfold:tickets:*"))
    fanfold.worker(broker)
    until(lambda: reported(fanfold, "not_run") == 3)
    assert server.total == 0


def test_private_workers_finish_their_calls_and_exit_with_their_redis(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(4)
    server.hold()
    running = fanfold.start(*RUN, "--workers", 2)
    until(lambda: server.total == 4)
    running.kill()
    server.release()
    until(lambda: not fanfold.processes())
    assert not list((fanfold.root / ".fanfold" / "secrets").iterdir())
    assert accounts(fanfold) == {"finished, for a resume to adopt": 4}

    assert fanfold(*RESUME).json == answers(items)
    assert server.total == 4
    assert fanfold.result()["usage"]["input_tokens"] == 40


def test_stop_ends_what_dead_orchestrators_left_running(fanfold):
    with_effects(fanfold, 'await send("mail")')
    hold(fanfold, "mail")
    running = fanfold.start("run", "flow.py", "--workers", 1)
    until(lambda: effects(fanfold))
    running.kill()
    resumed = fanfold.start(*RESUME, "--embedded")
    until(lambda: "resuming" in resumed.err)
    resumed.kill()

    assert "was interrupted" in fanfold("stop").out
    until(lambda: not fanfold.processes())
    assert [call["name"] for call in fanfold.status()["unconfirmed"]] == ["send"]


def test_embedded_calls_die_with_the_process_and_are_sent_again(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(10)
    server.hold(lambda ask: ask.prompt in items[5:])
    running = fanfold.start(*RUN, "--concurrency", 2)
    until(lambda: server.total == 7)
    running.kill()
    until(lambda: server.in_flight == 0)
    server.release()

    assert fanfold(*RESUME).json == answers(items)
    assert server.prompts_since(7) == items[5:]
    assert accounts(fanfold) == {"answered": 10, "abandoned": 2}


def test_a_call_that_keeps_killing_an_embedded_run_is_given_up(fanfold):
    fanfold.workflow("""
        poison = run.command(["sh", "-c", "kill -9 $PPID; sleep 600"], label="poison", idempotent=True)
        return [outcome.cause for outcome in await run.parallel([poison], on_failure="collect")]
    """)
    for arguments in (("run", "flow.py"), RESUME, RESUME, RESUME):
        fanfold(*arguments, code=-9)
    assert fanfold(*RESUME).json == ["worker-lost"]
