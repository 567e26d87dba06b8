"""What a worker's own process may do to a call."""

import asyncio
import resource
from functools import partial

from orchestrator import launch
from tests.support.flows import FAN_OUT, RUN, answers
from tests.support.model_server import Reply
from tests.support.sandbox import until


def test_a_librarys_own_cancellation_fails_the_call(fanfold):
    async def library(context):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    result = launch("live-smoke", project=fanfold.root, model="echo", stand_in=library)
    assert result.failure.cause == "internal-error"


def test_calls_leave_enough_open_files_for_the_evidence(fanfold, server):
    server.script = lambda ask: Reply(f"re: {ask.prompt}", delay=0.2)
    items = fanfold.items(200)
    fanfold.workflow(FAN_OUT)
    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (170, 170))
    done = fanfold(*RUN, "--concurrency", "200", preexec_fn=few_files)
    assert done.json == answers(items)
    assert "ulimit -n" in done.err
    assert server.total == 200


def test_commands_get_the_workers_own_variables_and_a_stopped_run_leaves_no_message(fanfold, broker):
    fanfold.worker(broker, env={"CELERY_BROKER_URL": "the-users-own"})
    fanfold.workflow('return (await run.command(["env"], label="env")).stdout.splitlines()')
    lines = fanfold("run", "flow.py", "--broker", broker.url).out
    assert (lines.count("CELERY_"), lines.count("CELERY_BROKER_URL=the-users-own")) == (1, 1)

    fanfold.workflow('await run.command(["true"], label="lost", queue="mistyped")')
    waiting = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: broker.do("KEYS", "fanfold.*"))
    fanfold("stop", "last")
    waiting.wait(130)
    assert not broker.do("KEYS", "fanfold.*")


def test_a_key_among_a_gateways_headers_stays_out_of_the_evidence(fanfold):
    headers = "X-Team: billing-2024\nAuthorization: Bearer gateway-key-1\nX-Api-Key:gateway-key-2"
    fanfold.workflow('return (await run.command(["printenv", "OPENAI_CUSTOM_HEADERS"], label="env")).stdout')
    assert "billing-2024" in fanfold("run", "flow.py", env={"OPENAI_CUSTOM_HEADERS": headers}).out
    assert b"gateway-key" not in fanfold.evidence()
