from orchestrator import Run, workflow


@workflow(description="One call for each item")
async def fanout(run: Run) -> list[str]:
    return await run.pipeline(run.items(), lambda item: run.agent(item, label="answer"))
