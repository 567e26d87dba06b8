from orchestrator import Run, workflow


@workflow(description="Review a change for what it could do without", profile="orchestration-only")
async def simplicity(run: Run, case: str) -> str:
    report = await run.agent(
        f"Review this change for simplicity alone: code that nothing needs, logic that the project already has, and "
        f"layers or options with a single use. Search the project before you call something unused. Give each "
        f"finding with its file and line, what goes wrong, and the least that would mend it. If there is none, say "
        f"so.\n\n{case}",
        label="simplicity",
        role="reviewer",
        tools="read",
    )
    run.publish_artifact("simplicity.md", report, primary=True)
    return report
