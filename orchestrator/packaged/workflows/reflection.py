"""One editorial round. Nobody reviews the revision: where that matters, use evaluator-optimizer."""

from orchestrator import Run, workflow


@workflow(description="Draft a text, have it criticised, and revise it once", phases=["draft", "critique", "revise"])
async def reflection(run: Run, request: str) -> str | dict[str, object]:
    if not request.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no request. Give one after `--`."}
    asked = f"<request>\n{request}\n</request>"

    run.phase("draft")
    draft = await run.agent(f"Write what is requested, in full. Invent no facts.\n\n{asked}", label="draft")
    run.publish_artifact("draft.md", draft)

    run.phase("critique")
    critique = await run.agent(
        f"You are the editor of this draft. List what is wrong, missing or hard to follow for the person who made the "
        f"request, worst first. Quote each passage, and say what would mend it. Don't rewrite the draft.\n\n"
        f"{asked}\n\n<draft>\n{draft}\n</draft>",
        label="critique",
    )
    run.publish_artifact("critique.md", critique)

    run.phase("revise")
    revised = await run.agent(
        f"Revise the draft. Take each point of the critique that serves the request, and pass over any that doesn't. "
        f"Reply with the whole revised text and nothing else.\n\n"
        f"{asked}\n\n<draft>\n{draft}\n</draft>\n\n<critique>\n{critique}\n</critique>",
        label="revise",
    )
    run.publish_artifact("revised.md", revised, primary=True)
    return revised
