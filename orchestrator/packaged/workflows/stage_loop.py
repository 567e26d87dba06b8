"""Works in a git worktree, so your checkout stays as it is. What it commits is exactly what was reviewed."""

from typing import Literal

from pydantic import BaseModel

from orchestrator import Run, WorkflowError, workflow

ROUNDS = 3


class Gate(BaseModel):
    findings: str
    verdict: Literal["ready", "needs-fix", "blocked"]


@workflow(description="Implement one stage until its review and its checks both pass, then commit it on a branch")
async def stage_loop(run: Run, stage: str) -> dict[str, object]:
    if not stage.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no stage. Describe it after `--`."}
    try:
        tree = await run.worktree("stage")
    except WorkflowError as no_repository:
        return {"ok": False, "status": "blocked", "reason": str(no_repository)}
    asked, findings = f"<stage>\n{stage}\n</stage>", "None yet."
    progress: dict[str, object] = {}
    for _ in range(ROUNDS):
        work = await run.agent(
            f"Implement this stage, with tests, and mend any findings. Don't commit. Report what changed, and how to "
            f"check it.\n\n{asked}\n\n<findings>\n{findings}\n</findings>",
            label="implement",
            tools="all",
            worktree=tree,
        )
        diff = await tree.diff()
        gates = await run.parallel(
            [
                run.agent(
                    f"Review this change. It is ready if it does all of the stage, correctly, and nothing else. It is "
                    f"blocked if no edit could get it there.\n\n{asked}\n\n<diff>\n{diff}\n</diff>",
                    label="review",
                    tools="read",
                    worktree=tree,
                    output=Gate,
                ),
                run.agent(
                    f"Run this project's tests and linters, and edit nothing. Quote each command and how it ended. It "
                    f"is ready only if all of them ran and passed.\n\n{asked}\n\n<report>\n{work}\n</report>",
                    label="checks",
                    tools="all",
                    worktree=tree,
                    output=Gate,
                ),
            ],
            keys=["review", "checks"],
            on_failure="collect",
        )
        findings = "\n\n".join(f"{gate.key}: {gate.value.findings if gate.value else gate.message}" for gate in gates)
        verdicts = {gate.value.verdict if gate.value else "unverified" for gate in gates}
        progress = {"work": work, "worktree": tree.path}
        if verdicts & {"unverified", "blocked"}:
            return {
                "ok": False,
                "status": "blocked" if "blocked" in verdicts else "unverified",
                "reason": findings,
                **progress,
            }
        if await tree.diff() != diff:
            findings += "\n\nRunning the checks changed files. Have git ignore what they leave, or undo it."
        elif verdicts == {"ready"}:
            commit = await tree.commit(stage.strip().splitlines()[0][:72])
            if commit == tree.base:
                return {"ok": False, "status": "blocked", "reason": "Nothing was changed.", **progress}
            return {"branch": tree.branch, "commit": commit, "work": work, "findings": findings}
    reason = f"It wasn't ready after {ROUNDS} rounds."
    return {"ok": False, "status": "exhausted", "reason": reason, "findings": findings, **progress}
