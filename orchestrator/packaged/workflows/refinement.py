"""For work that may take several goes. Each worker is new, and sees only the goal and the round before."""

from orchestrator import Run, workflow

ROUNDS = 3
MOST_STALLS = 2  # in a row


@workflow(description="Work, review and decide in rounds, until the goal is met or progress stops")
async def refinement(run: Run, goal: str) -> str | dict[str, object]:
    if not goal.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no goal. Give it, and its criteria, after `--`."}
    asked = f"<goal>\n{goal}\n</goal>"
    work, findings, stalls = "Nothing yet.", "None yet.", 0
    for number in range(1, ROUNDS + 1):
        before = f"<previous-findings>\n{findings}\n</previous-findings>"
        work = await run.agent(
            f"Bring the project's files closer to the goal, beginning with the open findings. Keep what is already "
            f"right. Report what is done, with evidence, and what is left.\n\n"
            f"{asked}\n\n<previous-report>\n{work}\n</previous-report>\n\n{before}",
            label="work",
            tools="write",
        )
        review = await run.try_agent(
            f"Check the files against the goal, without trusting the report. Number the goal's criteria as the "
            f"previous findings did. For each, say whether it is met, and what shows it.\n\n"
            f"{asked}\n\n<report>\n{work}\n</report>\n\n{before}",
            label="review",
            tools="read",
        )
        if review.value is None:
            return {"ok": False, "status": "unverified", "reason": f"The review failed. {review.message}", "work": work}
        findings = review.value
        decision = await run.agent(
            f"Compare the two reviews, and choose. complete: every criterion is shown to be met. progress: some "
            f"remain, and at least one was newly met. stalled: the same ones remain. question: only the goal's owner "
            f"can settle what remains. impossible: the goal can't be met.\n\n"
            f"{asked}\n\n{before}\n\n<findings>\n{findings}\n</findings>",
            label="decide",
            choice=["complete", "progress", "stalled", "question", "impossible"],
        )
        run.publish_artifact(f"round-{number}.md", f"# Work\n\n{work}\n\n# Review: {decision}\n\n{findings}")
        if decision == "complete":
            run.publish_artifact("work.md", work, primary=True)
            return work
        stalls = stalls + 1 if decision == "stalled" else 0
        if decision in ("question", "impossible") or stalls == MOST_STALLS:
            return {"ok": False, "status": decision, "reason": findings, "work": work}
    reason = f"Criteria remain open after {ROUNDS} rounds."
    return {"ok": False, "status": "exhausted", "reason": reason, "work": work, "findings": findings}
