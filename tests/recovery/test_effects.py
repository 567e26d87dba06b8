"""Commands, and the rule that a completed effect never happens again by surprise."""

import shlex

from tests.recovery.helpers import effects, once, reject, with_effects
from tests.support.flows import RESUME, RUN

AFTER_A_JOIN = """
kinds = await run.pipeline(run.items(), lambda item: run.agent(item, label="classify"), on_failure="collect")
await run.pipeline([item for item, kind in zip(run.items(), kinds) if kind.ok], send)
"""


def advised(done, flag):
    """The arguments of the command that a failure's advice gives for this flag."""
    [line] = [line for line in done.err.splitlines() if flag in line]
    return shlex.split(line.partition("fanfold ")[2])


def test_a_command_gives_its_output_and_exit_code_and_is_not_run_again(fanfold):
    fanfold.workflow("""
        script = "echo ran >> effects; cat; pwd >&2; exit 3"
        return await run.command(["sh", "-c", script], label="shell", stdin="héllo")
    """)
    expected = {"exit_code": 3, "stdout": "héllo", "stderr": f"{fanfold.root}\n"}
    assert fanfold("run", "flow.py").json == expected
    assert fanfold(*RESUME).json == expected
    assert effects(fanfold) == once("ran")


def test_a_command_that_could_not_start_changed_nothing_and_is_retried(fanfold):
    fanfold.workflow('return (await run.command(["./tool"], label="tool")).stdout')
    fanfold("run", "flow.py", code=1)
    status = fanfold.status()
    assert (status["failure"]["cause"], status["unconfirmed"]) == ("command-not-started", [])

    fanfold.write("tool", "#!/bin/sh\necho here\n").chmod(0o755)
    assert fanfold(*RESUME).out == "here\n"


def test_edit_resume_revert_resume_agrees_with_the_disk(fanfold):
    def run_with(word, *arguments):
        fanfold.workflow(f"""
            await run.command(["sh", "-c", "echo {word} > file; echo {word} >> effects"], label="write")
            return (await run.command(["cat", "file"], label="read", idempotent=True)).stdout
        """)
        assert fanfold(*arguments).out == fanfold.read("file") == f"{word}\n"

    run_with("one", "run", "flow.py")
    run_with("two", *RESUME)
    run_with("one", *RESUME)
    run_with("one", *RESUME)
    assert fanfold.read("effects").split() == ["one", "two", "one"]


def test_a_revert_is_noticed_when_the_label_was_edited_too(fanfold):
    def run_with(word, *arguments, code=0):
        fanfold.workflow(f'await run.command(["sh", "-c", "echo {word} > file"], label="write-{word}")')
        return fanfold(*arguments, code=code)

    run_with("one", "run", "flow.py")
    run_with("two", *RESUME)
    stopped = run_with("one", *RESUME, code=1)
    fanfold(*advised(stopped, "--fresh"))
    assert fanfold.read("file") == "one\n"


def test_retrying_two_failures_before_a_stage_of_effects_repeats_none(fanfold, server, cluster):
    with_effects(fanfold, AFTER_A_JOIN)
    items = fanfold.items(20)
    reject(server, "item-3", "item-11")
    fanfold(*RUN)
    assert len(effects(fanfold)) == 18

    stopped = fanfold(*RESUME, code=1)
    assert fanfold.result()["failure"]["cause"] == "effect-would-repeat"
    assert "18 of 'send'" in stopped.err
    assert "Will stop at 18 of send" in fanfold(*RESUME, "--dry-run").out
    assert max(effects(fanfold).values()) == 1

    fanfold(*advised(stopped, "--keep"))
    fanfold(*RESUME)
    assert effects(fanfold) == once(*items)
    assert server.total == 22

    fanfold(*RESUME, "--fresh", "send:item-5")
    assert effects(fanfold) == once(*items, "item-5")


def test_effects_of_other_items_are_independent_of_a_retry(fanfold, server, cluster):
    with_effects(fanfold, 'await run.pipeline(run.items(), lambda item: run.agent(item, label="draft"), send)')
    items = fanfold.items(6)
    reject(server, "item-1", "item-4")
    fanfold(*RUN, code=1)

    fanfold.items([*reversed(items), "late"])
    fanfold(*RESUME, "--items", "items.txt")
    assert effects(fanfold) == once(*(f"re: {item}" for item in [*items, "late"]))


def test_only_an_idempotent_command_runs_again_because_its_history_changed(fanfold):
    flow = """
        await run.agent("plan", label="plan")
        await send("build", label="build", idempotent=True)
        await send("mail")
    """
    with_effects(fanfold, flow)
    fanfold("run", "flow.py", "--model", "echo")
    with_effects(fanfold, flow.replace('"plan",', '"another plan",'))

    stopped = fanfold(*RESUME, code=1)
    assert effects(fanfold) == once("build", "build", "mail")
    fanfold(*advised(stopped, "--fresh"))
    assert effects(fanfold) == once("build", "build", "mail", "mail")


def test_an_effect_that_an_edit_moved_to_another_branch_is_held(fanfold):
    with_effects(fanfold, 'await run.parallel([send("a"), send("b")])')
    fanfold("run", "flow.py")
    with_effects(fanfold, 'await run.parallel([send("new"), send("a"), send("b")])')

    stopped = fanfold(*RESUME, code=1)
    assert "belongs to another branch" in stopped.err
    fanfold(*advised(stopped, "--keep"))
    fanfold(*RESUME)
    assert effects(fanfold) == once("new", "a", "b")


def test_a_failed_check_is_run_again_only_if_it_is_idempotent_and_failed_its_branch(fanfold):
    fanfold.workflow("""
        async def check(name, idempotent, matters):
            script = f"echo {name} >> effects; test -e mended"
            done = await run.command(["sh", "-c", script], label=name, idempotent=idempotent)
            return {"ok": done.exit_code == 0 or not matters}

        checks = [check("tests", True, True), check("lint", True, False), check("deploy", False, True)]
        return [outcome.ok for outcome in await run.parallel(checks, on_failure="collect")]
    """)
    assert fanfold("run", "flow.py").json == [False, True, False]
    fanfold.write("mended", "")
    assert fanfold(*RESUME).json == [True, True, False]
    assert effects(fanfold) == once("tests", "tests", "lint", "deploy")


def test_undoing_an_edit_that_moved_effects_does_not_repeat_them(fanfold):
    def mail_to(*names):
        mail = 'run.command(["sh", "-c", f"echo {name} >> effects"], label="mail")'
        fanfold.workflow(f"await run.parallel([{mail} for name in {names}])")

    mail_to("a", "b")
    fanfold("run", "flow.py")
    mail_to("new", "a", "b")
    fanfold(*advised(fanfold(*RESUME, code=1), "--keep"))
    mail_to("a", "b")
    assert "already happened" in fanfold(*RESUME, code=1).err
    assert effects(fanfold) == once("new", "a", "b")


def test_undoing_an_edit_that_was_only_kept_does_not_repeat_the_effect(fanfold):
    for text, arguments in (("old", ["run", "flow.py"]), ("new", [*RESUME, "--keep", "mail"]), ("old", RESUME)):
        fanfold.workflow(f'await run.command(["sh", "-c", "echo {text} >> effects"], label="mail")')
        fanfold(*arguments)
    assert effects(fanfold) == once("old")


def test_keeping_moved_effects_does_not_give_one_to_a_new_branch_at_its_index(fanfold):
    with_effects(fanfold, 'await run.parallel([send(name) for name in "abc"])')
    fanfold("run", "flow.py")
    with_effects(fanfold, 'await run.parallel([send(name) for name in ("c", "new", "a", "b")])')
    fanfold(*advised(fanfold(*RESUME, code=1), "--keep"))
    assert effects(fanfold) == once("new", "a", "b", "c")
