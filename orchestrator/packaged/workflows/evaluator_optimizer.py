"""The criteria stay fixed while the work changes. The last thing that happens is always a review."""

from typing import Literal

from pydantic import BaseModel

from orchestrator import Run, workflow

ROUNDS = 2


class Review(BaseModel):
    findings: str
    verdict: Literal["accept", "revise", "blocked"]


@workflow(description="Edit files until an evaluator accepts them, with one correction")
async def evaluator_optimizer(run: Run, task: str) -> str | dict[str, object]:
    if not task.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no task. Give it, and its criteria, after `--`."}
    asked = f"<task>\n{task}\n</task>"
    work = findings = earlier = ""
    for number in range(1, ROUNDS + 1):
        work = await run.agent(
            f"Do this task in the project's files. Then report which files you changed, and how each of the task's "
            f"criteria is met.\n\n{asked}{earlier}",
            label="work",
            tools="write",
        )
        review = await run.try_agent(
            f"Judge the files against the task's criteria. The report is a claim: read the files yourself. Say accept "
            f"if every criterion is met, revise if the worker can mend what is wrong, and blocked if something that "
            f"it needs isn't there. Give each finding with its place.\n\n{asked}\n\n<report>\n{work}\n</report>",
            label="evaluate",
            tools="read",
            output=Review,
        )
        if review.value is None:
            return {"ok": False, "status": "unverified", "reason": f"The review failed. {review.message}", "work": work}
        findings = review.value.findings
        run.publish_artifact(f"findings-{number}.md", findings)
        if review.value.verdict == "accept":
            run.publish_artifact("work.md", work, primary=True)
            return work
        if review.value.verdict == "blocked":
            return {"ok": False, "status": "blocked", "reason": findings, "work": work}
        earlier = "\n\nA first try is in place. Mend these findings.\n"
        earlier += f"<try>\n{work}\n</try>\n<findings>\n{findings}\n</findings>"
    reason = f"Findings remain after {ROUNDS} rounds."
    return {"ok": False, "status": "exhausted", "reason": reason, "work": work, "findings": findings}
