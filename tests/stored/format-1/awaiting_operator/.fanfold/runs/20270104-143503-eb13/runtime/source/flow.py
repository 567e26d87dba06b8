import asyncio
from orchestrator import *

@workflow
async def flow(run):
    from pydantic import BaseModel

    class Grade(BaseModel):
        score: int

    grade = await run.agent("grade", label="grade", output=Grade)
    found = await run.agent("look", label="look", tools="read")
    context = " ".join(f"rule-{number}" for number in range(200))
    ask = lambda item: run.agent(f"{context} {item}", label="long", model="echo")
    ends = [answer.split()[-1] for answer in await run.pipeline(run.items(), ask)]
    plan = await run.invoke_workflow("child.py", key="planner", input="the plan")
    shown = run.publish_artifact("plan.md", plan, primary=True)
    decision = await run.await_operator("Go on?", options=["yes", "no"], artifacts=[shown])
    return [grade.score, found, ends, run.consume_artifact(shown), decision]
