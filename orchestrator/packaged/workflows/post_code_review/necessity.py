from orchestrator import Run, workflow


@workflow(description="Rule on which findings of a review are worth acting on", profile="orchestration-only")
async def necessity(run: Run, case: str) -> str:
    report = await run.agent(
        f"Try to refute each finding of these reviews, in the files themselves. Rule on each: needed, optional or "
        f"mistaken, with your evidence. One is needed only if this change causes it, and leaving it does harm that "
        f"you can name. Add no findings.\n\n{case}",
        label="necessity",
        role="reviewer",
        tools="read",
    )
    run.publish_artifact("necessity.md", report, primary=True)
    return report
