"""Changes no file. Read the task, then give it to task/plan."""

from orchestrator import Run, workflow


@workflow(description="Turn a wish into a written task that fits this project", phases=["look", "write"])
async def draft(run: Run, wish: str) -> str | dict[str, object]:
    if not wish.strip():
        return {"ok": False, "status": "blocked", "reason": "There is nothing to draft. Say what you want after `--`."}
    run.phase("look")
    found = await run.agent(
        f"Find what in this project bears on the wish: the code, tests, documents and rules, each with its path. Keep "
        f"what you read apart from what you infer, and propose no solution.\n\n<wish>\n{wish}\n</wish>",
        label="look",
        tools="read",
    )
    run.publish_artifact("findings.md", found)
    run.phase("write")
    task = await run.agent(
        f"Write the task for someone who has seen neither text: the outcome, what is out of scope, where to begin, "
        f"criteria that can be checked, and the questions that only the owner can answer. Add no requirement of your "
        f"own. Reply with the task alone.\n\n<wish>\n{wish}\n</wish>\n\n<findings>\n{found}\n</findings>",
        label="write",
    )
    run.publish_artifact("task.md", task, primary=True)
    return task
