from orchestrator import Run, workflow

# One combining prompt holds at most this many answers, and fewer if they are long.
FAN_IN = 20
CHARACTERS = 60_000


@workflow(description="Do a task for each item, then combine the answers in rounds", phases=["work", "combine"])
async def decomposition(run: Run, task: str) -> str | dict[str, str]:
    items = run.items()
    if not items:
        return {"status": "blocked", "reason": "There are no items. Give them with --items FILE."}
    task = task or "Do what each part asks. If it asks nothing, summarise it."

    async def work(item: object) -> str:
        return await run.agent(
            f"A task has been split into parts. Do it for this part alone, and say which part you mean, "
            f"since your answer will be read beside others.\n\n<task>\n{task}\n</task>\n\n<part>\n{item}\n</part>",
            label="work",
        )

    async def combine(answers: list[str]) -> str:
        if len(answers) == 1:
            return answers[0]
        listed = "\n".join(f"<answer>\n{answer}\n</answer>" for answer in answers)
        return await run.agent(
            f"Each answer below covers some parts of one task. Combine them into one answer that covers all those "
            f"parts. Keep their order, their counts and any disagreement, and add nothing of your own.\n\n"
            f"<task>\n{task}\n</task>\n\n{listed}",
            label="combine",
        )

    run.phase("work")
    answers = await run.pipeline(items, work, title="work")
    run.phase("combine")
    while len(answers) > 1:
        answers = await run.pipeline(batches(answers), combine, title=f"combine {len(answers):,} answers")
    return answers[0]


def batches(answers: list[str]) -> list[list[str]]:
    """A batch takes two answers whatever their length, so that every round shrinks."""
    found: list[list[str]] = [[]]
    for answer in answers:
        batch = found[-1]
        if len(batch) == FAN_IN or (len(batch) >= 2 and sum(map(len, batch)) + len(answer) > CHARACTERS):
            found.append([])
        found[-1].append(answer)
    return found
