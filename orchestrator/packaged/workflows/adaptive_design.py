"""Writes a specification, and changes no file. Read it, then give it to adaptive-slices."""

from typing import Literal

from pydantic import BaseModel

from orchestrator import Run, workflow

REVIEWS = 3  # one that fails counts too


class Ruling(BaseModel):
    dispositions: str
    route: Literal["accept", "correct", "review-again", "question", "blocked"]


@workflow(description="Write a specification, with reviews and an arbiter who rules on their findings", tools="read")
async def adaptive_design(run: Run, task: str) -> str | dict[str, object]:
    if not task.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no task. Give one after `--`."}
    asked = f"<task>\n{task}\n</task>"
    design = await run.agent(
        f"Study this project, and specify the task for whoever will build it: behaviour, what is out of scope, who is "
        f"responsible for what, constraints, scenarios that show it works, assumptions and open questions. Reply with "
        f"the specification alone.\n\n{asked}",
        label="draft",
    )
    history: list[str] = []
    for number in range(1, REVIEWS + 1):
        run.publish_artifact(f"design-{number}.md", design)
        case = f"{asked}\n\n<specification>\n{design}\n</specification>\n\n" + "\n\n".join(history)
        review = await run.try_agent(
            f"Review the specification against the task and the project's code. Find what would make a builder guess, "
            f"or build the wrong thing. Say whether each earlier finding was really settled.\n\n{case}",
            label="review",
        )
        if not review.ok:
            history.append(f"<failed-review>\n{review.message}\n</failed-review>")
            continue
        ruling = await run.agent(
            f"Uphold or reject each finding of the newest review, with evidence. Then route: accept if none is upheld, "
            f"correct if the author can mend them, review-again if the review missed its job, question if the owner "
            f"must choose (give the options and your advice), blocked if something needed isn't there.\n\n"
            f"{case}\n\n<newest-review>\n{review.value}\n</newest-review>",
            label="arbitrate",
            output=Ruling,
        )
        history.append(f"<review>\n{review.value}\n</review>\n<ruling>\n{ruling.dispositions}\n</ruling>")
        run.publish_artifact(f"review-{number}.md", history[-1])
        if ruling.route == "accept":
            run.publish_artifact("design.md", design, primary=True)
            return design
        if ruling.route in ("question", "blocked"):
            return {"ok": False, "status": ruling.route, "reason": ruling.dispositions, "work": design}
        if ruling.route == "correct" and number < REVIEWS:
            design = await run.agent(
                f"Mend the findings that the last ruling upholds. Reply with the whole specification alone.\n\n"
                f"{case}\n\n{history[-1]}",
                label="correct",
            )
    reason = f"None of {REVIEWS} reviews ended in acceptance."
    return {"ok": False, "status": "exhausted", "reason": reason, "work": design, "findings": history}
