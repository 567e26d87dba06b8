from pydantic import BaseModel

from orchestrator import Run, workflow


class Panel(BaseModel):
    question: str
    members: list[str]
    judge: str
    quorum: int | None = None
    context: str | None = None


@workflow(description="Ask several models one question, and have a judge make one answer of theirs")
async def fusion(run: Run, panel: Panel) -> object:
    return await run.fusion(
        panel.question, members=panel.members, judge=panel.judge, quorum=panel.quorum, context=panel.context
    )
