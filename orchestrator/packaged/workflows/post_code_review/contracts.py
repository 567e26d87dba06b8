from orchestrator import Run, workflow


@workflow(description="Review a change for broken promises", profile="orchestration-only")
async def contracts(run: Run, case: str) -> str:
    report = await run.agent(
        f"Review this change for its contracts alone: callers, stored data, errors and documents that it no longer "
        f"agrees with, and new behaviour that no test would miss. Follow each changed signature to its callers. Give "
        f"each finding with its file and line, what goes wrong, and the least that would mend it. If there is none, "
        f"say so.\n\n{case}",
        label="contracts",
        role="reviewer",
        tools="read",
    )
    run.publish_artifact("contracts.md", report, primary=True)
    return report
