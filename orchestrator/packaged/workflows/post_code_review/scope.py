from orchestrator import Run, workflow


@workflow(description="Say what a change is meant to do, and what it touches", profile="orchestration-only")
async def scope(run: Run, case: str) -> str:
    report = await run.agent(
        f"Prepare this change for its reviewers, and don't judge it yet. Say what it is meant to do, which files "
        f"belong to it, what calls them, and which tests and project rules apply. "
        f"Say what you couldn't find out.\n\n{case}",
        label="scope",
        role="reviewer",
        tools="read",
    )
    run.publish_artifact("scope.md", report, primary=True)
    return report
