"""One author writes the whole file. The workflow that it writes is checked and reviewed, and is not run."""

from orchestrator import Run, Verdict, workflow

from ._source import PROFILE, Review, about, delivered, draft_name, source_in

DRAFTS = 3


@workflow(description="Write a workflow for a task, and correct it until the checker and a reviewer accept it")
async def plan(run: Run, task: str) -> dict[str, object]:
    if not task.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no task. Give it, or its path, after `--`."}
    context = f"<rules>\n{run.prompt_file('rules.md')}\n</rules>\n\n<task>\n{task}\n</task>"

    async def check(source: str, name: str) -> Verdict:
        await run.command(["tee", "--", run.workspace_dir / name], stdin=source, label="save", idempotent=True)
        return about(source, run.check_source(run.workspace_dir / name, PROFILE))

    source = findings = earlier = ""
    for _ in range(DRAFTS):
        answer = await run.agent(
            f"Write the smallest workflow that does this task and verifies it. Don't do the task yourself. Each prompt "
            f"names a result, its sources and its limits. Reply with the whole file in one code block.\n\n"
            f"{context}{earlier}",
            label="author",
            tools="read",
        )
        source = source_in(answer)
        verdict = await check(source, draft_name(source))
        findings = str(verdict)
        if verdict.ok:
            review = await run.try_agent(
                f"This workflow passes the checker. Review what a checker can't see: whether it does all of the task, "
                f"whether each prompt has what its agent needs, and whether any route reports unchecked work as "
                f"done.\n\n{context}\n\n<workflow>\n{source}</workflow>",
                label="review",
                tools="read",
                output=Review,
            )
            if review.value is None:
                reason = f"The review failed. {review.message}"
                return {"ok": False, "status": "unverified", "reason": reason, "work": source}
            if review.value.verdict == "accept":
                run.publish_artifact("workflow.py", source, primary=True)
                return delivered(run.workspace_dir / "workflow.py", await check(source, "workflow.py"))
            findings = review.value.findings
        earlier = f"\n\nMend your last draft.\n<draft>\n{source}</draft>\n<findings>\n{findings}\n</findings>"
    reason = f"None of {DRAFTS} drafts was accepted."
    return {"ok": False, "status": "exhausted", "reason": reason, "work": source, "findings": findings}
