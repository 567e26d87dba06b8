"""--fresh, --keep and --dry-run, and the guard against paying for an edit of the settings."""

from tests.recovery.helpers import effects, hold, let_go, once, records, reject, settled, snapshot, with_effects
from tests.support.flows import FAN_OUT, RESUME, RUN, TWO_STAGES, answers
from tests.support.sandbox import until


def plan(fanfold, *options):
    calls = fanfold(*RESUME, "--dry-run", "--json", *options).json["calls"]
    return {call["name"]: (call["action"], call["reason"]) for call in calls}


def test_fresh_asks_again_for_a_label_or_one_item_once(fanfold, server, cluster):
    server.script = lambda ask: f"{ask.prompt}#{ask.attempt}" if ask.prompt in ("a", "b:c") else None
    fanfold.workflow(TWO_STAGES)
    fanfold.items(["a", "b:c"])
    fanfold(*RUN)

    assert fanfold(*RESUME, "--fresh", "first:b:c").json == ["re: a#1", "re: b:c#2"]
    assert server.prompts_since(4) == ["b:c", "b:c#2"]
    fanfold(*RESUME, "--fresh", "second")
    assert server.prompts_since(6) == ["a#1", "b:c#2"]
    assert fanfold(*RESUME).json == ["re: a#1", "re: b:c#2"]
    assert server.total == 8


def test_fresh_outlasts_the_death_of_the_resume_that_was_given_it(fanfold, server, cluster):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(4)
    fanfold(*RUN, "--concurrency", 1)
    server.hold(lambda ask: ask.prompt == "item-1")
    running = fanfold.start(*RESUME, "--fresh", "work")
    until(lambda: server.total == 6)
    running.kill()
    server.release()

    fanfold(*RESUME)
    assert server.prompts_since(4) == items


def test_keep_accepts_old_answers_and_records_that(fanfold, server, cluster):
    fanfold.workflow(FAN_OUT)
    fanfold.items(["a", "b"])
    fanfold(*RUN)
    fanfold.workflow(FAN_OUT.replace("agent(item,", 'agent(f"Please: {item}",'))
    fanfold.items(["a", "b", "c"])

    kept = ["re: a", "re: b", "re: Please: c"]
    assert fanfold(*RESUME, "--items", "items.txt", "--keep", "work").json == kept
    assert "2 kept by --keep" in fanfold("status").out
    assert [record.get("origin") for record in records(fanfold, "replay.ndjson", "settled")].count("kept") == 2
    assert fanfold(*RESUME).json == kept
    assert server.total == 3
    fanfold("verify")


def test_keep_holds_until_a_run_completes(fanfold):
    def edit(greeting):
        fanfold.workflow(f"""
            import os
            first = await run.agent("{greeting} one", label="work")
            while os.path.exists("pause"):
                await asyncio.sleep(0.02)
            return [first, await run.agent("{greeting} two", label="work")]
        """)

    edit("old")
    fanfold("run", "flow.py", "--model", "echo")
    edit("new")
    pause = fanfold.write("pause", "")
    running = fanfold.start(*RESUME, "--keep", "work")
    until(lambda: settled(fanfold) == 3)
    running.kill()
    pause.unlink()

    assert fanfold(*RESUME).json == ["old one", "old two"]
    edit("newer")
    assert fanfold(*RESUME).json == ["newer one", "newer two"]


def test_keep_gives_no_answer_that_the_new_request_could_not_have(fanfold):
    fanfold.workflow('return await run.agent("bug", label="kind", choice=["bug", "idea"])')
    fanfold("run", "flow.py", "--model", "echo")
    fanfold.workflow('return await run.agent("bug", label="kind", choice=["defect", "idea"])')
    assert fanfold(*RESUME, "--keep", "kind").out == "defect\n"


def test_a_label_or_key_that_names_nothing_is_refused(fanfold):
    fanfold.workflow(FAN_OUT)
    fanfold.items(2)
    first = fanfold(*RUN, "--model", "echo").run_id
    assert "Did you mean work?" in fanfold(*RESUME, "--fresh", "wrok", code=2).err
    assert "Its labels are: work" in fanfold(*RESUME, "--keep", "other", code=2).err
    assert "has the key 'item-9'" in fanfold(*RESUME, "--fresh", "work:item-9", code=2).err
    assert fanfold.status()["run_id"] == first


def test_changed_settings_stop_a_resume_before_it_pays(fanfold, server, cluster):
    fanfold.workflow(TWO_STAGES)
    items = fanfold.items(3)
    reject(server, "item-0")
    fanfold(*RUN, code=1)

    fanfold.use(server, name="bigger")
    refusal = fanfold(*RESUME, "--json", code=2).json
    assert refusal["code"] == "settings-changed"
    assert "pay again for 4 recorded answer(s)" in refusal["message"]
    assert refusal["message"] in fanfold(*RESUME, "--dry-run").out
    assert "pay again for 2 recorded answer(s)" in fanfold(*RESUME, "--keep", "first", code=2).err
    assert server.total == 5

    assert fanfold(*RESUME, "--keep", "first", "--fresh", "second").json == answers(answers(items))
    assert server.prompts_since(5) == ["item-0", *answers(items)]
    assert {ask.body["model"] for ask in server.asks[5:]} == {"bigger"}

    fanfold.use(server, name="bigger", more="price = { input = 1, output = 2 }")
    fanfold(*RESUME)
    assert server.total == 9


def test_another_default_in_the_settings_is_guarded_but_one_that_is_named_is_not(fanfold, server):
    fanfold.workflow(FAN_OUT)
    items = fanfold.items(2)
    fanfold(*RUN)
    fanfold.write("fanfold.toml", fanfold.read("fanfold.toml").replace('model = "local"', 'model = "echo"'))

    assert "pay again for 2" in fanfold(*RESUME, code=2).err
    assert fanfold(*RESUME, "--model", "echo").json == items
    assert fanfold(*RESUME, "--model", "local").json == answers(items)
    assert server.total == 2


def test_a_resume_that_ended_early_does_not_switch_the_guard_off(fanfold):
    fanfold.workflow(FAN_OUT)
    fanfold.items(2)
    fanfold.write("fanfold.toml", 'model = "echo"')
    fanfold(*RUN)
    fanfold.write("fanfold.toml", 'model = "echo:0.01"')
    fanfold.workflow("raise ValueError('a slip')")
    fanfold(*RESUME, "--keep", "work", code=1)

    fanfold.workflow(FAN_OUT)
    assert "pay again for 2" in fanfold(*RESUME, code=2).err


def test_a_dry_run_says_what_would_happen_and_changes_nothing(fanfold, server):
    fanfold.workflow(TWO_STAGES)
    fanfold.items(["a", "b", "c"])
    reject(server, "b")
    fanfold(*RUN, code=1)
    fanfold.workflow(TWO_STAGES.replace("agent(text,", 'agent(text.replace("c", "C"),'))
    fanfold.items(["a", "b", "c", "d"])
    before = snapshot(fanfold.root)

    assert plan(fanfold, "--items", "items.txt") == {
        "first:a": ("reuse", "it is unchanged"),
        "second:a": ("reuse", "it is unchanged"),
        "first:b": ("run", "it failed before"),
        "first:c": ("reuse", "it is unchanged"),
        "second:c": ("run", "its request changed"),
        "first:d": ("run", "no answer is recorded"),
    }
    flagged = plan(fanfold, "--fresh", "first:a", "--keep", "second")
    assert (flagged["first:a"], flagged["second:c"]) == (("run", "--fresh"), ("reuse", "--keep"))
    shown = fanfold(*RESUME, "--dry-run").out
    assert "3 call(s) will be reused, and 2 will run" in shown
    assert "can't see further" in shown
    assert snapshot(fanfold.root) == before
    assert server.total == 5


def test_a_dry_run_of_a_new_run_leaves_no_trace(fanfold):
    with_effects(fanfold, 'await send("mail")')
    assert "Will run 1 of send" in fanfold("run", "flow.py", "--dry-run").out
    assert sorted(path.name for path in fanfold.root.iterdir()) == ["effect.sh", "flow.py"]


def test_a_dry_run_sees_calls_that_outlived_their_orchestrator(fanfold, cluster):
    with_effects(fanfold, 'return (await send("mail")).stdout')
    hold(fanfold, "mail")
    running = fanfold.start("run", "flow.py")
    until(lambda: effects(fanfold))
    running.kill()

    assert plan(fanfold) == {"send": ("wait", "it is still in flight")}
    let_go(fanfold)
    until(lambda: plan(fanfold) == {"send": ("reuse", "it is unchanged")})
    assert "can't see further" not in fanfold(*RESUME, "--dry-run").out
    assert effects(fanfold) == once("mail")
