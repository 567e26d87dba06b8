from collections import Counter

from orchestrator import Run, workflow


@workflow(description="Classify and answer each ticket")
async def triage(run: Run, house_style: str = "Be brief and kind.") -> dict[str, object]:
    async def answer(ticket: str) -> tuple[str, str]:
        kind = await run.agent(f"Classify:\n{ticket}", label="classify", choice=["bug", "question"])
        return kind, await run.agent(f"{house_style}\nAnswer this {kind}:\n{ticket}", label="answer")

    run.phase("triage")
    answers = await run.pipeline(run.items(), answer)
    return {"tickets": Counter(kind for kind, _ in answers), "first_answers": [text for _, text in answers[:3]]}
