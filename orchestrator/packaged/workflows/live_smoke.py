from orchestrator import Run, workflow


@workflow(description="Check the way to a model with two short calls, the second built on the first")
async def live_smoke(run: Run) -> dict[str, str]:
    first = await run.agent("Name one fruit. Reply with its name alone.", label="first")
    second = await run.agent(f"In one short sentence, say what colour this is:\n{first}", label="second")
    return {"first": first, "second": second}
