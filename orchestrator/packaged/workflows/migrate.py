import asyncio
import hashlib
import shlex
from functools import partial
from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from orchestrator import CallFailed, CommandResult, Run, WorkflowError, Worktree, workflow

OUTPUT_SHOWN = 4000
SHELL_COULD_NOT_RUN_IT = (126, 127)
PRINT_MISSING = 'while IFS= read -r path; do [ -f "$path" ] || printf "%s\\n" "$path"; done'


class Migration(BaseModel):
    model_config = ConfigDict(extra="forbid")

    task: str = Field(pattern=r"\S", description="The change to make in each file")
    check: str = Field(pattern=r"\S", description="A shell command that must exit with 0. {path} is the quoted file")
    setup: str | None = Field(default=None, description="A shell command that makes a new worktree usable")
    ref: str = Field(default="HEAD", description="The commit to start from")
    tools: Literal["write", "all"] = "write"
    worktrees: int = Field(default=16, ge=1, description="How many files are worked on at once")


@workflow(
    description="Change each file in a worktree of its own, check it, and gather the passing changes on one branch",
    phases=["prove", "change", "gather"],
)
async def migrate(run: Run, plan: Migration) -> dict[str, Any]:
    items = run.items()
    if not items or not all(isinstance(item, str) and is_inside(item) for item in items):
        reason = "The items must be paths relative to the project. Give them with --glob PATTERN or --items FILE."
        return {"status": "blocked", "reason": reason}
    paths = list(dict.fromkeys(str(PurePath(item)) for item in items))
    pin = await run.worktree("base", plan.ref)
    await pin.remove()
    job = Job(run, plan, pin.base)
    proof: asyncio.Future[set[str] | None] = asyncio.Future()

    async def prove() -> dict[str, Any] | None:
        run.phase("prove")
        missing = None
        try:
            missing = await job.prove(paths)
        except WorkflowError as problem:
            return {"ok": False, "reason": str(problem)}
        finally:
            proof.set_result(missing)
        return None

    async def change_all() -> list[Any]:
        if (missing := await asyncio.shield(proof)) is None:
            return []
        run.phase("change")
        return await run.pipeline(
            paths,
            lambda path: job.absent() if path in missing else job.change(path),
            keys=paths,
            concurrency=plan.worktrees,
            title="change",
            on_failure="collect",
        )

    # As siblings, the changes don't depend on the proof: a resume with a mended check doesn't pay for them again.
    proved, changed = await run.parallel([prove, change_all], keys=["proof", "files"], on_failure="collect")
    if not proved.ok:
        obstacle = proved.value["reason"] if isinstance(proved.value, dict) else proved.message
        return {"status": "blocked", "reason": f"No model was asked. {obstacle}"}
    if not isinstance(changed.value, list):
        raise WorkflowError(changed.message)
    run.phase("gather")
    return await job.gather(changed.value)


class Job:
    def __init__(self, run: Run, plan: Migration, base: str) -> None:
        self.run = run
        self.plan = plan
        self.base = base
        self.checks_each_file = "{path}" in plan.check

    async def prove(self, paths: list[str]) -> set[str]:
        """Gives the paths that the base lacks. Raises WorkflowError if every change would fail for one reason."""
        tree = await self.open(f"probe {short_digest(self.plan.setup, self.plan.check)}")
        listed = "".join(f"{path}\n" for path in paths)
        looking = ["sh", "-c", PRINT_MISSING]
        found = await self.run.command(looking, label="find", stdin=listed, worktree=tree, idempotent=True)
        if diff := await tree.diff():
            advice = "Use one that doesn't, such as npm ci, or every change would carry this"
            raise WorkflowError(f"The set-up command changes tracked files. {advice}:\n{diff[:OUTPUT_SHOWN]}")
        missing = set(found.stdout.split("\n"))
        sample = next((path for path in paths if path not in missing), None)
        if sample is None:
            raise WorkflowError(f"None of the files is in {self.plan.ref}. A worktree has only what is committed.")
        checked = await self.check(tree, sample, "probe")
        await tree.remove()
        # A file's own check may well fail until the file is changed. One change can't mend a check of them all.
        is_hopeless = checked.exit_code in SHELL_COULD_NOT_RUN_IT or (not self.checks_each_file and len(paths) > 1)
        if checked.exit_code and is_hopeless:
            raise WorkflowError(f"The check fails in a new worktree. Mend it, or give a setup. {describe(checked)}")
        if checked.exit_code:
            self.run.log(f"The check fails on {sample} before its change. {describe(checked)}")
        return missing

    def absent(self) -> dict[str, Any]:
        return {"ok": False, "cause": "missing-file", "message": f"It is not a file in {self.plan.ref}."}

    async def change(self, path: str) -> dict[str, Any]:
        tree = await self.open("file")
        ending = await self.change_in(tree, path)
        await tree.remove()
        return ending

    async def change_in(self, tree: Worktree, path: str) -> dict[str, Any]:
        try:
            prompt = f"Make this change in the file {path}.\n\n<task>\n{self.plan.task}\n</task>\n\n"
            await self.edit(tree, f"{prompt}Others do the other files. If it needs no change, leave it.", "change")
            commit = await tree.commit(f"Migrate {path}")
            if commit == self.base:
                return {"commit": None}
            checked = await self.check(tree, path, "check")
            if checked.exit_code:
                failure = f"It has been tried, but this check fails: {self.command_for(path)}\n{describe(checked)}"
                await self.edit(tree, f"{prompt}{failure}\n\nCorrect the change. Don't weaken the check.", "correct")
                commit = await tree.commit(f"Correct {path}")
                checked = await self.check(tree, path, "recheck")
            if checked.exit_code:
                return {"ok": False, "cause": "check-failed", "message": describe(checked), "branch": tree.branch}
            return {"commit": commit if await tree.diff() else None, "branch": tree.branch}
        except CallFailed as failure:
            if failure.cause == "unconfirmed":
                raise  # its worktree stays for the person who must look into it
            return {"ok": False, "cause": failure.cause, "message": failure.message}

    async def gather(self, outcomes: list[Any]) -> dict[str, Any]:
        passed = {outcome.key: outcome.value for outcome in outcomes if outcome.ok and outcome.value["commit"]}
        report: dict[str, Any] = {
            "branch": None,
            "base": self.base,
            "changed": [],
            "unchanged": [outcome.key for outcome in outcomes if outcome.ok and outcome.key not in passed],
            "failed": [failure_of(outcome) for outcome in outcomes if not outcome.ok],
            "conflicts": [],
            "failing_together": [],
        }
        if passed:
            # Another set of changes gets another branch, so that none holds a change that has since been dropped.
            tree = await self.open(f"gathered {short_digest(*(change['commit'] for change in passed.values()))}")
            report["branch"] = tree.branch
            for path, change in passed.items():
                if await tree.merge(change["commit"], f"Migrate {path}\n\n{self.plan.task}"):
                    report["changed"].append(path)
                else:
                    report["conflicts"].append({"path": path, "branch": change["branch"]})
            report["failing_together"] = await self.check_together(tree, report["changed"])
        problems = {"failed": "failed", "conflicts": "in conflict", "failing_together": "failing once gathered"}
        if counts := [f"{len(report[name]):,} {words}" for name, words in problems.items() if report[name]]:
            report.update(partial=True, reason=f"{len(report['changed']):,} changed, {', '.join(counts)}.")
        return report

    async def check_together(self, tree: Worktree, paths: list[str]) -> list[dict[str, Any]]:
        async def check(index: int) -> dict[str, Any]:
            checked = await self.check(tree, targets[index], "check-gathered")
            return {"ok": not checked.exit_code, "cause": "check-failed", "message": describe(checked)}

        # Given no path, or `export` would take these for the items' own endings.
        targets = paths if self.checks_each_file else ["."]
        checks = [partial(check, index) for index in range(len(targets))]
        outcomes = await self.run.parallel(checks, concurrency=1, title="check", on_failure="collect")
        return [{**failure_of(end), "path": path} for path, end in zip(targets, outcomes, strict=True) if not end.ok]

    async def open(self, label: str) -> Worktree:
        setup = ["sh", "-c", self.plan.setup] if self.plan.setup else None
        return await self.run.worktree(label, self.base, setup=setup)

    async def edit(self, tree: Worktree, prompt: str, label: str) -> None:
        # Without a shell it can change only its own worktree, so a second go does no harm.
        harmless = self.plan.tools == "write"
        await self.run.agent(prompt, label=label, tools=self.plan.tools, worktree=tree, idempotent=harmless)

    async def check(self, tree: Worktree, path: str, label: str) -> CommandResult:
        argv = ["sh", "-c", self.command_for(path)]
        checked = await self.run.command(argv, label=label, worktree=tree, idempotent=True)
        await tree.leave_out_untracked()
        return checked

    def command_for(self, path: str) -> str:
        return self.plan.check.replace("{path}", shlex.quote(f"./{path}" if path.startswith("-") else path))


def is_inside(item: str) -> bool:
    path = PurePath(item)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and not {"\n", "\0"} & set(item)


def describe(checked: CommandResult) -> str:
    return f"It exited with {checked.exit_code}.\n{(checked.stdout + checked.stderr)[-OUTPUT_SHOWN:]}".strip()


def failure_of(outcome: Any) -> dict[str, Any]:
    details = outcome.value or {"cause": outcome.cause, "message": outcome.message}
    return {"path": outcome.key, **{name: value for name, value in details.items() if name != "ok"}}


def short_digest(*parts: str | None) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:6]
