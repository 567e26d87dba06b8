from orchestrator import Run, workflow


@workflow(description="Write one report from reviews and the rulings on them", profile="orchestration-only")
async def synthesis(run: Run, case: str) -> str:
    report = await run.agent(
        f"Write the report for the change's author. Begin with whether it can go in. Then give the needed findings, "
        f"worst first and each once, then the optional ones. Leave out the mistaken ones. Name any review that "
        f"failed as unchecked.\n\n{case}",
        label="synthesis",
        role="reviewer",
    )
    run.publish_artifact("synthesis.md", report, primary=True)
    return report
