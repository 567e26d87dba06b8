from orchestrator import Run, workflow


@workflow(description="Review where a change puts its responsibilities", profile="orchestration-only")
async def boundaries(run: Run, case: str) -> str:
    report = await run.agent(
        f"Review this change for its boundaries alone: logic in the wrong module, a dependency that points the wrong "
        f"way, state with two owners, and input that is trusted too early. Give each finding with its file and line, "
        f"what goes wrong, and the least that would mend it. If there is none, say so.\n\n{case}",
        label="boundaries",
        role="reviewer",
        tools="read",
    )
    run.publish_artifact("boundaries.md", report, primary=True)
    return report
