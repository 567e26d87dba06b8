"""For work where each result may change what comes next. The planner also judges the last step."""

from typing import Literal

from pydantic import BaseModel

from orchestrator import Run, workflow

STEPS = 3


class Plan(BaseModel):
    assessment: str
    remaining: list[str]
    state: Literal["done", "go-on", "blocked"]


@workflow(description="Plan, take one step, and plan again from what it showed")
async def plan_replan(run: Run, goal: str) -> str | dict[str, object]:
    if not goal.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no goal. Give one after `--`."}
    asked = f"<goal>\n{goal}\n</goal>"
    done: list[str] = []
    remaining: list[str] = []
    for taken in range(STEPS + 1):
        so_far = "\n\n".join(done) or "No step has been taken."
        planned = await run.try_agent(
            f"You own the plan. Look at the project's files and the steps so far, then list the steps that remain, "
            f"next first, each clear enough to be done alone. Reorder or merge freely, but drop nothing that the goal "
            f"requires. The state is done only if the files show every required outcome, and blocked if something "
            f"needed isn't there. {STEPS - taken} more step(s) can be taken.\n\n"
            f"{asked}\n\n{so_far}\n\n<previous-plan>\n{remaining}\n</previous-plan>",
            label="plan",
            tools="read",
            output=Plan,
        )
        if planned.value is None:
            reason = f"The planner failed. {planned.message}"
            return {"ok": False, "status": "unverified", "reason": reason, "work": done, "remaining": remaining}
        plan, remaining = planned.value, planned.value.remaining
        if plan.state == "done" and not remaining:
            report = await run.agent(
                f"Tell the goal's owner what was delivered, where it is, and what shows that it is right. Claim "
                f"nothing beyond these records.\n\n{asked}\n\n{so_far}\n\n"
                f"<assessment>\n{plan.assessment}\n</assessment>",
                label="deliver",
            )
            run.publish_artifact("report.md", report, primary=True)
            return report
        if plan.state == "blocked" or not remaining:
            return {"ok": False, "status": "blocked", "reason": plan.assessment, "work": done, "remaining": remaining}
        if taken == STEPS:
            break
        outcome = await run.agent(
            f"Take this one step towards the goal, and no other. Report what you changed and what you found, above "
            f"all anything that the plan didn't expect.\n\n{asked}\n\n{so_far}\n\n"
            f"<your-step>\n{remaining[0]}\n</your-step>",
            label="step",
            tools="write",
        )
        done.append(f"<step>\n{remaining[0]}\n</step>\n<outcome>\n{outcome}\n</outcome>")
    reason = f"Work remains after {STEPS} steps."
    return {"ok": False, "status": "exhausted", "reason": reason, "work": done, "remaining": remaining}
