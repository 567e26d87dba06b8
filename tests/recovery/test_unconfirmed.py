"""A call that is cut off after its permit waits for a person."""

import getpass
import shlex
import signal
import sys

import pytest

from tests.recovery.helpers import (
    accounts,
    effects,
    hold,
    let_go,
    once,
    queued,
    records,
    reported,
    settled,
    with_effects,
)
from tests.support.flows import RESUME, RUN
from tests.support.sandbox import Running, until

SEND_AND_FILE = """
async def handle(item):
    sent = await send(item)
    await send(f"filed-{item}", label="file")
    return sent.stdout

return await run.pipeline(run.items(), handle)
"""


def unconfirmed(fanfold):
    return sorted(call["name"] for call in fanfold.status()["unconfirmed"])


@pytest.fixture
def killed(fanfold):
    """An embedded run that died while it sent a and b. It had finished c."""
    with_effects(fanfold, SEND_AND_FILE)
    fanfold.items(["a", "b", "c"])
    hold(fanfold, "a", "b")
    running = fanfold.start(*RUN)
    until(lambda: settled(fanfold) == 2 and len(effects(fanfold)) == 4)
    running.kill()
    until(lambda: not fanfold.processes())
    let_go(fanfold)


def test_kill_reconcile_resume(fanfold):
    with_effects(fanfold, SEND_AND_FILE)
    fanfold.items(["a", "b", "c"])
    hold(fanfold, "a")
    running = fanfold.start(*RUN, "--workers", 1, "--concurrency", 1)
    until(lambda: reported(fanfold, "entry"))
    fanfold.find("workers.cluster")[0].kill()

    running.wait(1)
    assert effects(fanfold) == once("a", "b", "filed-b", "c", "filed-c")
    assert fanfold.result()["failure"]["cause"] == "unconfirmed"
    assert accounts(fanfold) == {"answered": 4, "unconfirmed": 1}
    shown = fanfold("status").out
    assert "request: sh effect.sh a" in shown
    assert "stdout: did a" in shown

    let_go(fanfold)
    fanfold(*RESUME, "--embedded", code=1)
    assert effects(fanfold)["a"] == 1

    [call] = fanfold.status()["unconfirmed"]
    assert call["answer"] in fanfold("status").out
    fanfold(*shlex.split(call["answer"])[1:])
    assert fanfold(*RESUME).json == ["TEXT", "did b\n", "did c\n"]
    assert effects(fanfold) == once("a", "filed-a", "b", "filed-b", "c", "filed-c")
    assert accounts(fanfold) == {"answered": 5, "reconciled": 1}


def test_each_call_is_decided_on_its_own_and_the_decision_is_recorded(fanfold, killed):
    assert unconfirmed(fanfold) == ["send:a", "send:b"]
    fanfold("reconcile", "last", "send:a", "--retry")
    assert unconfirmed(fanfold) == ["send:b"]
    fanfold(*RESUME, code=1)
    assert effects(fanfold) == once("a", "a", "filed-a", "b", "c", "filed-c")

    fanfold("reconcile", "last", "send:b", "--answer", "")
    assert fanfold(*RESUME).json == ["did a\n", "", "did c\n"]
    assert effects(fanfold) == once("a", "a", "filed-a", "b", "filed-b", "c", "filed-c")
    decisions = records(fanfold, "reconciled/*.ndjson", "reconciled")
    assert sorted(record["decision"] for record in decisions) == ["answer", "retry"]
    assert all(record["by"].startswith(f"{getpass.getuser()}@") for record in decisions)
    fanfold("verify")


@pytest.mark.parametrize(
    ("decision", "answer", "times"), [(["--retry"], "did a\n", 2), (["--answer", "by hand"], "by hand", 1)]
)
def test_all_are_decided_at_once(fanfold, killed, decision, answer, times):
    fanfold("reconcile", "last", "--all", *decision)
    assert fanfold(*RESUME).json[0] == answer
    fanfold(*RESUME)
    assert effects(fanfold) == once(*"ab" * times, "c", "filed-a", "filed-b", "filed-c")
    assert "all accounted for" in fanfold("reconcile", "last", "--all", "--retry", code=2).err


def test_an_unclear_decision_is_refused(fanfold, killed):
    for arguments, advice in [
        (["--retry"], "Name one call, or give --all"),
        (["send:a"], "Give one of --retry and --answer"),
        (["send", "--retry"], "fits 2 calls"),
        (["send:c", "--retry"], "none of the calls"),
    ]:
        assert advice in fanfold("reconcile", "last", *arguments, code=2).err
    assert unconfirmed(fanfold) == ["send:a", "send:b"]


def test_no_change_may_move_an_unconfirmed_call(fanfold, killed):
    before = effects(fanfold)
    fanfold.items(["b", "c"])
    assert "(the items)" in fanfold(*RESUME, "--items", "items.txt", code=2).err
    assert "(--fresh)" in fanfold(*RESUME, "--fresh", "send", code=2).err
    with_effects(fanfold, SEND_AND_FILE.replace("send(item)", 'send(item, label="post")'))
    refusal = fanfold(*RESUME, "--json", code=2).json
    assert refusal["code"] == "unconfirmed"
    assert "fanfold reconcile" in refusal["message"]
    assert effects(fanfold) == before


def test_a_retry_that_is_cut_off_is_unconfirmed_again(fanfold, killed):
    fanfold("reconcile", "last", "--all", "--retry")
    hold(fanfold, "a")
    running = fanfold.start(*RESUME)
    until(lambda: effects(fanfold)["a"] == 2 and settled(fanfold) == 4)
    running.kill()

    fanfold(*RESUME, code=1)
    assert (unconfirmed(fanfold), effects(fanfold)["a"]) == (["send:a"], 2)


def test_a_workflow_that_catches_it_still_fails_and_has_no_later_effect(fanfold):
    with_effects(
        fanfold,
        """
        for name in ("mail", "fallback"):
            try:
                await send(name, timeout=3)
            except CallFailed as failed:
                run.log(f"caught {failed.cause}")
        return "all is well"
        """,
    )
    hold(fanfold, "mail")
    assert "caught unconfirmed" in fanfold("run", "flow.py", code=1).err
    fanfold(*RESUME, code=1)
    assert "fallback" not in effects(fanfold)
    assert len(records(fanfold, "replay.ndjson", "permit")) == 1


def test_an_idempotent_command_is_sent_again_with_nobody_asked(fanfold):
    with_effects(fanfold, 'return (await send("build", idempotent=True)).stdout')
    hold(fanfold, "build")
    running = fanfold.start("run", "flow.py", "--workers", 1)
    until(lambda: effects(fanfold))
    fanfold.find("workers.cluster")[0].kill()
    until(lambda: effects(fanfold)["build"] == 2)
    let_go(fanfold)
    assert running.wait(0).out == "did build\n"


def test_a_worker_that_wakes_late_confirms_its_call(fanfold, broker, cluster):
    with_effects(fanfold, 'return (await send("mail")).stdout')
    hold(fanfold, "mail")
    running = fanfold.start("run", "flow.py")
    until(lambda: effects(fanfold))
    cluster.signal(signal.SIGSTOP)
    fanfold.worker(broker)
    running.wait(1)
    assert unconfirmed(fanfold) == ["send"]

    let_go(fanfold)
    until(lambda: not fanfold.find("effect.sh"))
    cluster.signal(signal.SIGCONT)
    until(lambda: reported(fanfold))
    assert unconfirmed(fanfold) == []
    assert fanfold(*RESUME).out == "did mail\n"
    assert effects(fanfold) == once("mail")


def test_a_worker_that_wakes_after_its_permit_went_elsewhere_has_no_effect(fanfold, broker):
    with_effects(fanfold, 'await send("mail")\nawait send("last", label="last")')
    hold(fanfold, "last")
    running = fanfold.start("run", "flow.py", "--broker", broker.url)
    until(lambda: queued(broker))
    running.signal(signal.SIGSTOP)
    broker.do("PERSIST", *broker.do("KEYS", "fanfold:tickets:*"))  # however long the worker takes to start
    late = fanfold.worker(broker)
    until(lambda: reported(fanfold, "asked"))
    assert not effects(fanfold)
    late.signal(signal.SIGSTOP)
    running.kill()

    fanfold.worker(broker)
    resumed = fanfold.start(*RESUME, "--broker", broker.url)
    until(lambda: effects(fanfold)["last"])
    late.signal(signal.SIGCONT)
    until(lambda: reported(fanfold, "not_run"))
    let_go(fanfold)
    resumed.wait(0)
    assert effects(fanfold) == once("mail", "last")


def test_a_revoked_command_is_unconfirmed(fanfold, broker, cluster):
    with_effects(fanfold, 'await send("mail")')
    hold(fanfold, "mail")
    running = fanfold.start("run", "flow.py")
    until(lambda: effects(fanfold))
    [permit] = records(fanfold, "replay.ndjson", "permit")
    revoke = "import sys, celery; celery.Celery(broker=sys.argv[1]).control.revoke(sys.argv[2], terminate=True)"
    Running(fanfold, [sys.executable, "-c", revoke, broker.url, permit["execution"]]).wait(0)

    assert "revoked" in running.wait(1).err
    assert (unconfirmed(fanfold), effects(fanfold)) == (["send"], once("mail"))


def test_a_command_that_the_workflow_itself_cancels_is_unconfirmed(fanfold):
    with_effects(
        fanfold,
        """
        import os
        sending = asyncio.ensure_future(send("mail"))
        await asyncio.wait([sending], timeout=0.1)
        while not os.path.exists("effects"):
            await asyncio.sleep(0.02)
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
        await send("fallback", label="other")
        """,
    )
    hold(fanfold, "mail")
    fanfold("run", "flow.py", code=1)
    fanfold(*RESUME, code=1)
    assert unconfirmed(fanfold) == ["send"]
    assert len(records(fanfold, "replay.ndjson", "permit")) == 1
