from orchestrator import Run, workflow


@workflow
async def parent(run: Run, count: str) -> int:
    async def child(n: int) -> object:
        return await run.invoke_workflow("live-smoke", key=n)

    return len(await run.pipeline(range(int(count)), child))
