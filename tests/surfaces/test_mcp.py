"""`fanfold mcp`, through the SDK's own client."""

import asyncio
from pathlib import Path

from tests.support.flows import FAN_OUT
from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.surfaces.support import connected


def test_a_run_outlives_its_client_and_another_gets_the_result(fanfold, server):
    server.hold()
    fanfold.write("flow.py", f"print('noise')\n{fanfold.workflow(FAN_OUT).read_text()}")

    async def story():
        async with connected(fanfold) as call:
            names = {tool.name for tool in (await call.client.list_tools()).tools}
            assert names == {"list", "check", "run", "status", "result", "stop", "continue", "fusion"}
            checked = await call("check", target="flow.py")
            started = await call(
                "run", target="flow.py", items=["a", "b"], expect_sha256=checked["sha256"], max_agents=4
            )
            assert started["status"] == "running"
        until(lambda: server.in_flight == 2)
        async with connected(fanfold) as call:
            assert (await call("status", run=started["run_id"]))["calls"]["running"] == 2
            assert (await call("stop", run=started["run_id"]))["now"] == "cancelled"
            await call("run", resume=started["run_id"])
        server.release()
        async with connected(fanfold) as call:
            assert (await call("result", run=started["run_id"], wait=120))["result"] == ["re: a", "re: b"]

    asyncio.run(story())


def test_refusals_failures_handoffs_long_results_and_a_panel(fanfold, server):
    fanfold.workflow('return await run.await_operator("How long?", options=["long", "short"]) * 10_000')
    fanfold.workflow('run.agent("hi", label="x")', "broken.py")
    fanfold.workflow('return {"ok": False, "error": "no luck"}', "failing.py")
    server.script = lambda ask: Reply("merged") if "panel" in ask.prompt else None

    async def story():
        async with connected(fanfold) as call:
            assert "fusion" in [entry["name"] for entry in (await call("list", query="judge"))["workflows"]]
            assert (await call("check", target="broken.py", fails=True))["diagnostics"]
            assert "budget: Extra inputs" in (await call("run", target="flow.py", budget=1, fails=True))["message"]
            assert (await call("run", target="nothing", fails=True))["code"] == "unknown-target"
            assert "no luck" in (await call("run", target="failing.py", wait=120, fails=True))["failure"]["message"]
            waiting = await call("run", target="flow.py", wait=120)
            [question] = (await call("continue", run=waiting["run_id"]))["questions"]
            assert (waiting["status"], "for a person" in waiting["next"]) == ("awaiting_operator", True)
            await call("continue", run=waiting["run_id"], answers={question["id"]: "other"}, fails=True)
            done = await call("continue", run=waiting["run_id"], answers={question["id"]: "long"}, wait=120)
            assert (done["truncated"], Path(done["whole"]).read_text()) == (True, "long" * 10_000)
            assert (await call("result", run=done["run_id"], offset=39_996))["result"] == "long"
            panel = await call("fusion", question="Why?", members=["local", "echo"], judge="local", wait=120)
            assert (panel["result"], server.total) == ("merged", 2)

    asyncio.run(story())
