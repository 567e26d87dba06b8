"""Stages that are known before the run. This one has a single stage: copy it, and add yours."""

from orchestrator import Run, workflow


@workflow(description="Give a task to one agent, and keep its answer")
async def fixed(run: Run, task: str) -> str | dict[str, object]:
    if not task.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no task. Give one after `--`."}
    answer = await run.agent(
        f"Do this task. Give the finished result first, then anything that you assumed or could not do.\n\n"
        f"<task>\n{task}\n</task>",
        label="work",
    )
    run.publish_artifact("answer.md", answer, primary=True)
    return answer
