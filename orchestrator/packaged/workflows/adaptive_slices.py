"""Builds a specification in reviewed slices, and cuts the rest anew after each. Its agents have a shell."""

from typing import Literal

from pydantic import BaseModel

from orchestrator import Run, workflow

SLICES = 3
REVIEWS = 3  # for each slice; one that fails counts too


class Queue(BaseModel):
    remaining: list[str]
    needs_owner: str | None


class Ruling(BaseModel):
    findings: str
    route: Literal["accept", "correct", "blocked"]


class Check(BaseModel):
    evidence: str
    verdict: Literal["passed", "failed"]


@workflow(description="Implement a specification slice by slice, then verify the whole", phases=["build", "verify"])
async def adaptive_slices(run: Run, specification: str) -> str | dict[str, object]:
    if not specification.strip():
        return {"ok": False, "status": "blocked", "reason": "Give the specification, or its path, after `--`."}
    run.phase("build")
    baseline = await run.agent(
        f"Prepare for this work, and change nothing. List the outcomes that it requires, and the commands that check "
        f"this project. Run them, and note what fails already.\n\n<specification>\n{specification}\n</specification>",
        label="baseline",
        tools="all",
    )
    context = f"<specification>\n{specification}\n</specification>\n\n<baseline>\n{baseline}\n</baseline>"
    accepted: list[str] = []
    remaining: list[str] = []

    async def build(brief: str) -> tuple[str, str, str]:
        """How the slice ended, its last report, and the last findings."""
        case, findings = f"{context}\n\n<slice>\n{brief}\n</slice>", ""
        work = await run.agent(
            f"Build this slice alone, with tests. Report what changed, and what you ran.\n\n{case}",
            label="implement",
            tools="all",
        )
        for number in range(1, REVIEWS + 1):
            review = await run.try_agent(
                f"Review this slice in the files themselves, and give each defect with its place.\n\n"
                f"{case}\n\n<report>\n{work}\n</report>\n\n<earlier-findings>\n{findings}\n</earlier-findings>",
                label="review",
                tools="read",
            )
            if not review.ok:
                findings += f"\nA review failed: {review.message}"
                continue
            ruling = await run.agent(
                f"Uphold or reject each finding, with evidence. Route: accept if none is upheld, correct if they can "
                f"be mended, blocked if something needed isn't there.\n\n{case}\n\n<review>\n{review.value}\n</review>",
                label="arbitrate",
                tools="read",
                output=Ruling,
            )
            findings = ruling.findings
            if ruling.route != "correct":
                return ruling.route, work, findings
            if number < REVIEWS:
                work = await run.agent(
                    f"Mend the upheld findings, and report on the whole slice again.\n\n"
                    f"{case}\n\n<report>\n{work}\n</report>\n\n<findings>\n{findings}\n</findings>",
                    label="correct",
                    tools="all",
                )
        return "exhausted", work, findings

    for built in range(SLICES + 1):
        queue = await run.agent(
            f"Cut what is still to be built into slices that can each be reviewed alone, next first. Each names its "
            f"outcome and how to show it. Drop no requirement, and repeat nothing accepted. Set needs_owner only to a "
            f"question about scope that you can't settle.\n\n"
            f"{context}\n\n<accepted>\n{accepted}\n</accepted>\n\n<previous-queue>\n{remaining}\n</previous-queue>",
            label="cut",
            tools="read",
            output=Queue,
        )
        remaining = queue.remaining
        progress = {"accepted": accepted, "remaining": remaining}
        if queue.needs_owner:
            return {"ok": False, "status": "question", "reason": queue.needs_owner, **progress}
        if not remaining:
            break
        if built == SLICES:
            return {"ok": False, "status": "exhausted", "reason": f"Work remains after {SLICES} slices.", **progress}
        ending, work, findings = await build(remaining[0])
        if ending != "accept":
            return {"ok": False, "status": ending, "reason": findings, "work": work, **progress}
        accepted.append(f"{remaining[0]}\n{work}")

    run.phase("verify")
    checks = await run.parallel(
        [
            run.agent(
                f"Run the project's checks, and mend nothing. One that couldn't run has failed.\n\n{context}",
                label="test",
                tools="all",
                output=Check,
            ),
            run.agent(
                f"Find each required outcome in the files. It has failed if any is missing.\n\n{context}",
                label="audit",
                tools="read",
                output=Check,
            ),
        ],
        keys=["test", "audit"],
        on_failure="collect",
    )
    if not all(check.value and check.value.verdict == "passed" for check in checks):
        reason = "The final checks didn't all pass."
        return {"ok": False, "status": "unverified", "reason": reason, "accepted": accepted, "checks": checks}
    report = await run.agent(
        f"Tell the owner what was built and what verified it. Claim nothing beyond these records.\n\n{context}\n\n"
        f"<accepted>\n{accepted}\n</accepted>\n\n<checks>\n{[check.value for check in checks]}\n</checks>",
        label="report",
    )
    run.publish_artifact("report.md", report, primary=True)
    return report
