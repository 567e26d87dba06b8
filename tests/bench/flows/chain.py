from orchestrator import Run, workflow


@workflow(description="One call after another")
async def chain(run: Run) -> list[str]:
    return [await run.agent(item, label="answer") for item in run.items()]
