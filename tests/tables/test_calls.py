"""Finding one call among many."""

from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.tables.support import column, go


def test_calls_are_filtered_and_status_ranks_the_slowest(fanfold, server):
    async def flow(run):
        stages = (lambda text: run.agent(text, label="one"), lambda text: run.agent(text, label="two"))
        return await run.pipeline(run.items(), *stages)

    def listed(*filters):
        return sorted((row["label"], *row["keys"]) for row in fanfold("calls", "--json", *filters).json)

    long_key = "k" * 100
    server.script = lambda ask: Reply("no", status=400) if ask.prompt == "re: b" else None
    go(fanfold, flow, items=["a", "b", "c", long_key])
    assert listed("--status", "failed") == [("two", "b")]
    assert listed("--label", "two", "--key", "a", "--key", "b", "--status", "completed") == [("two", "a")]
    assert len(listed("--key", long_key)) == 2
    by_time = sorted(fanfold("calls", "--json").json, key=lambda row: -row["seconds"])
    assert column(fanfold.status()["slowest"], "seconds") == column(by_time[:5], "seconds")


def test_a_running_call_is_followed_to_its_end(fanfold):
    script = "echo early; until [ -e go ]; do sleep 0.05; done; echo late"
    fanfold.write("script.sh", script)
    fanfold.workflow('await run.command(["sh", "script.sh"], label="slow")')
    running = fanfold.start("run", "flow.py")
    until(lambda: any(b"early" in log.read_bytes() for log in fanfold.root.rglob("workers/*.ndjson")))
    assert "slow (running)" in fanfold("status").out
    following = fanfold.start("calls", "last", "slow", "--follow")
    until(lambda: "early" in following.out)
    assert "late" not in following.out
    fanfold.write("go", "")
    transcript, answer = following.wait(0).out.split("Answer:")
    assert transcript.count("early") == 1
    assert "ended: completed" in transcript
    assert "late" in answer
    running.wait(0)
