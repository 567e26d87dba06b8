"""Only type-checked. In strict mode an ignore that isn't needed is an error, so each marks a mistake that is caught."""

from typing import Any, Literal, assert_type

from pydantic import BaseModel

from orchestrator import CommandResult, Outcome, Run, Worktree, workflow

Kind = Literal["bug", "question"]


class Bug(BaseModel):
    title: str


@workflow(tools="read")
async def flow(run: Run) -> None:
    kinds: list[Kind] = ["bug", "question"]
    assert_type(await run.agent("", label="x", timeout=5), str)
    assert_type(await run.agent("", label="x", choice=kinds), Kind)
    assert_type(await run.agent("", label="x", output=Bug), Bug)
    assert_type(await run.agent("", label="x", output=list[Bug]), list[Bug])
    assert_type(await run.agent("", label="x", output={"type": "object"}), Any)
    assert_type(await run.try_agent("", label="x"), Outcome[str])
    assert_type(await run.try_agent("", label="x", output=Bug), Outcome[Bug])
    _kind: Kind = await run.agent("", label="x", choice=["bug", "question"])
    tree = assert_type(await run.worktree("x"), Worktree)
    assert_type(await run.command(["true"], label="x", worktree=tree), CommandResult)
    assert_type(await run.parallel([run.agent("", label="x", output=Bug)]), list[Bug])
    await run.agent("", label="x", tools="everything")  # type: ignore[call-overload]
    await run.agent("", label="x", max_turn=1)  # type: ignore[call-overload]
