from orchestrator import Run, workflow


@workflow(description="Review a change against the project's own conventions", profile="orchestration-only")
async def style(run: Run, case: str) -> str:
    report = await run.agent(
        f"Review this change for style alone: names, comments and layout, held against the project's criteria if "
        f"there are any, and else against the code around it. Leave out your own taste, and whatever a formatter "
        f"settles. Give each finding with its file and line, what goes wrong, and the least that would mend it. If "
        f"there is none, say so.\n\n{case}",
        label="style",
        role="reviewer",
        tools="read",
    )
    run.publish_artifact("style.md", report, primary=True)
    return report
