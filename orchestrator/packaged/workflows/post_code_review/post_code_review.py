"""Reviews the uncommitted changes, or else the last commit. The input may say more about what to look at.

If the project's root has a review-criteria.md, every child gets it. The children use the role "reviewer".
"""

from orchestrator import Run, workflow

CRITERIA = "review-criteria.md"
# A new file shows only in the status, and the reviewers read it themselves.
SHOW_CHANGE = (
    'new=$(git status --short -- . ":!.fanfold" ":!review-criteria.md") && '
    'if [ -z "$new" ]; then git show HEAD; else echo "$new" && git diff HEAD; fi'
)


@workflow(
    description="Review a change from four angles, drop what doesn't matter, and report",
    phases=["scope", "review", "report"],
)
async def post_code_review(run: Run, request: str) -> str | dict[str, object]:
    run.phase("scope")
    # Both go into the children's input, so that no checkpoint outlives a change to them.
    change = await run.command(["sh", "-c", SHOW_CHANGE], label="change", idempotent=True)
    if change.exit_code and not request.strip():
        return {"ok": False, "status": "blocked", "reason": "Git shows no change here. Say what to review after `--`."}
    criteria = await run.command(
        ["sh", "-c", 'test ! -e "$0" || cat "$0"', CRITERIA], label="criteria", idempotent=True
    )
    if criteria.exit_code:
        return {"ok": False, "status": "blocked", "reason": criteria.stderr}
    case = f"<request>\n{request}\n</request>\n\n<change>\n{change.stdout}\n</change>"
    if criteria.stdout.strip():
        case += f"\n\n<project-criteria>\n{criteria.stdout}\n</project-criteria>"
    scope = await run.invoke_workflow("scope.py", key="scope", input=case)
    case += f"\n\n<scope>\n{scope}\n</scope>"

    run.phase("review")
    reviews = await run.parallel(
        [
            run.invoke_workflow("boundaries.py", key="boundaries", input=case),
            run.invoke_workflow("simplicity.py", key="simplicity", input=case),
            run.invoke_workflow("contracts.py", key="contracts", input=case),
            run.invoke_workflow("style.py", key="style", input=case),
        ],
        keys=["boundaries", "simplicity", "contracts", "style"],
        on_failure="collect",
    )
    failed = [str(review.key) for review in reviews if not review.ok]
    if len(failed) == len(reviews):
        return {"ok": False, "status": "unverified", "reason": f"Every review failed. {reviews[0].message}"}
    for review in reviews:
        text = review.value if review.ok else "This review failed, so its angle is unchecked."
        case += f'\n\n<review angle="{review.key}">\n{text}\n</review>'

    run.phase("report")
    rulings = await run.invoke_workflow("necessity.py", key="necessity", input=case)
    report: str = await run.invoke_workflow(
        "synthesis.py", key="synthesis", input=f"{case}\n\n<rulings>\n{rulings}\n</rulings>"
    )
    if failed:
        return {"ok": False, "status": "unverified", "reason": f"No review of: {', '.join(failed)}.", "work": report}
    run.publish_artifact("review.md", report, primary=True)
    return report
