"""The run ends at the question, and holds nothing while it waits. `fanfold continue` takes it up from there."""

from orchestrator import Declined, Run, workflow


@workflow(description="Propose a change, wait for a person's approval, then make it", phases=["propose", "act"])
async def human_continuation(run: Run, goal: str) -> str | dict[str, object]:
    if not goal.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no goal. Give one after `--`."}
    run.phase("propose")
    proposal = await run.agent(
        f"Propose how to reach this goal, for a person who will approve or reject it. Name each file that would "
        f"change and how, what could go wrong, and how to undo it.\n\n<goal>\n{goal}\n</goal>",
        label="propose",
        tools="read",
    )
    shown = run.publish_artifact("proposal.md", proposal)
    try:
        decision = await run.await_operator(
            "Carry out this proposal?", options=["approve", "reject"], artifacts=[shown]
        )
    except Declined:
        decision = "declined"
    if decision != "approve":
        return {"ok": False, "status": "rejected", "reason": "The proposal was not approved.", "work": proposal}

    run.phase("act")
    report = await run.agent(
        f"A person has approved this proposal, and nothing beyond it. Carry it out. If it turns out to need more, stop "
        f"there and say so. Report what changed.\n\n<proposal>\n{run.consume_artifact(shown)}\n</proposal>",
        label="act",
        tools="write",
    )
    run.publish_artifact("report.md", report, primary=True)
    return report
