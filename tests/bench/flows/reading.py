from orchestrator import Run, workflow


@workflow(description="One call for each item, which may read files")
async def reading(run: Run) -> list[str]:
    return await run.pipeline(run.items(), lambda item: run.agent(item, label="answer", tools="read"))
