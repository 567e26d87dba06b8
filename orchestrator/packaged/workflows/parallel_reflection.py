"""Reflection, on top of two investigations that run side by side. Nobody reviews the revision."""

from orchestrator import Run, workflow


@workflow(
    description="Look into the facts and the reader at once, then draft, criticise and revise",
    phases=["investigate", "write"],
)
async def parallel_reflection(run: Run, request: str) -> str | dict[str, object]:
    if not request.strip():
        return {"ok": False, "status": "blocked", "reason": "There is no request. Give one after `--`."}
    asked = f"<request>\n{request}\n</request>"

    run.phase("investigate")
    facts, reader = await run.parallel(
        [
            run.agent(
                f"Someone else will write what is requested. Gather the facts that they need from this project's "
                f"files, each with its path. List apart what you looked for and didn't find.\n\n{asked}",
                label="facts",
                tools="read",
            ),
            run.agent(
                f"Someone else will write what is requested. Describe its reader: what they know already, what they "
                f"want to do next, and the questions that the text must answer, in order.\n\n{asked}",
                label="reader",
            ),
        ],
        keys=["facts", "reader"],
    )
    sources = f"{asked}\n\n<facts>\n{facts}\n</facts>\n\n<reader>\n{reader}\n</reader>"

    run.phase("write")
    draft = await run.agent(f"Write what is requested, for this reader, from these facts.\n\n{sources}", label="draft")
    run.publish_artifact("draft.md", draft)
    critique = await run.agent(
        f"Hold the draft against both reports. List each claim that the facts don't support, and each of the reader's "
        f"questions that it leaves open.\n\n{sources}\n\n<draft>\n{draft}\n</draft>",
        label="critique",
    )
    run.publish_artifact("critique.md", critique)
    revised = await run.agent(
        f"Revise the draft wherever the reports bear the critique out. Reply with the whole revised text and nothing "
        f"else.\n\n{sources}\n\n<draft>\n{draft}\n</draft>\n\n<critique>\n{critique}\n</critique>",
        label="revise",
    )
    run.publish_artifact("revised.md", revised, primary=True)
    return revised
