"""For a smaller model, which never has to write the whole file at once. The workflow that it writes is not run."""

from pydantic import BaseModel

from orchestrator import Run, Verdict, workflow

from ._source import PROFILE, Review, about, delivered, draft_name

SLICES = 6
TRIES = 2  # for the design, and for each slice

SEED = """\
from orchestrator import Run, workflow


@workflow(description="To be written", profile="orchestration-only")
async def planned(run: Run, task: str):
    return {"ok": False, "reason": "This workflow is not finished."}
"""


class Queue(BaseModel):
    remaining: list[str]


class Edit(BaseModel):
    old: str
    new: str


@workflow(
    description="Design a workflow for a task, then write it in small slices that are each checked and reviewed",
    phases=["design", "build", "verify"],
)
async def plan_light(run: Run, task: str) -> dict[str, object]:
    if not task.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no task. Give it, or its path, after `--`."}
    context = f"<rules>\n{run.prompt_file('rules.md')}\n</rules>\n\n<task>\n{task}\n</task>"

    async def check(source: str, name: str) -> Verdict:
        await run.command(["tee", "--", run.workspace_dir / name], stdin=source, label="save", idempotent=True)
        return about(source, run.check_source(run.workspace_dir / name, PROFILE))

    async def review(question: str, subject: str) -> str:
        """The findings, or nothing if it is accepted. A review that fails accepts nothing."""
        outcome = await run.try_agent(f"{question}\n\n{context}\n\n{subject}", label="review", output=Review)
        if outcome.value is None:
            return f"The review failed. {outcome.message}"
        return "" if outcome.value.verdict == "accept" else outcome.value.findings or "The reviewer refused it."

    run.phase("design")
    design = findings = ""
    for _ in range(TRIES):
        design = await run.agent(
            f"Design the smallest workflow that does this task and verifies it, in words and with no code. List each "
            f"agent with its label, what it gets, what it gives and its tools; then each route, and each loop's "
            f"limit.\n\n{context}\n\n<last-try>\n{design}\n</last-try>\n\n<findings>\n{findings}\n</findings>",
            label="design",
            tools="read",
        )
        if not (findings := await review("Does this design do all of the task, within the rules?", design)):
            break
    else:
        return {"ok": False, "status": "exhausted", "reason": findings, "work": design}
    run.publish_artifact("design.md", design)
    context += f"\n\n<design>\n{design}\n</design>"

    run.phase("build")
    source, remaining = SEED, list[str]()
    for built in range(SLICES + 1):
        shown = f"<workflow>\n{source}</workflow>"
        queue = await run.agent(
            f"List the parts of the design that this file still lacks, next first and in words. Each is a whole stage "
            f"or route, and leaves the file valid. Keep every part of the previous queue that isn't built.\n\n"
            f"{context}\n\n{shown}\n\n<previous-queue>\n{remaining}\n</previous-queue>",
            label="cut",
            output=Queue,
        )
        if not (remaining := queue.remaining):
            break
        progress = {"work": source, "remaining": remaining}
        if built == SLICES:
            return {"ok": False, "status": "exhausted", "reason": f"Parts remain after {SLICES} slices.", **progress}
        part, refused = f"<part>\n{remaining[0]}\n</part>", ""
        for _ in range(TRIES):
            edits = await run.agent(
                f"Add this part to the file, as edits. Each replaces `old`, which must occur exactly once, with "
                f"`new`.\n\n{context}\n\n{shown}\n\n{part}{refused}",
                label="edit",
                output=list[Edit],
            )
            edited, findings = applied(source, edits)
            if not findings and not (verdict := await check(edited, draft_name(edited))).ok:
                findings = str(verdict)
            findings = findings or await review("Is this part built as designed?", f"{part}\n\n{edited}")
            if not findings:
                source = edited
                break
            refused = (
                f"\n\nYour last edits were undone.\n<tried>\n{edited}</tried>\n<findings>\n{findings}\n</findings>"
            )
        else:
            return {"ok": False, "status": "exhausted", "reason": findings, **progress}

    run.phase("verify")
    if findings := await review("Is all of the design in this file, with nothing left unfinished?", source):
        return {"ok": False, "status": "unverified", "reason": findings, "work": source}
    if source == SEED or not (verdict := await check(source, "workflow.py")).ok:
        return {"ok": False, "status": "unverified", "reason": "No valid workflow was built.", "work": source}
    run.publish_artifact("workflow.py", source, primary=True)
    return delivered(run.workspace_dir / "workflow.py", verdict)


def applied(source: str, edits: list[Edit]) -> tuple[str, str]:
    """The edited source, and what was wrong with the edits."""
    for edit in edits:
        if (count := source.count(edit.old)) != 1:
            return source, f"This occurs {count} times, and must occur once:\n{edit.old}"
        source = source.replace(edit.old, edit.new)
    return source, "" if edits else "There were no edits."
