"""`fanfold continue`."""

import sys
from typing import Any

import click

from evidence.documents import Question
from evidence.errors import Refused
from evidence.project import Project
from evidence.questions import answer_for
from evidence.run_folder import RunFolder
from orchestrator.cli.reports import run_argument
from orchestrator.cli.terminal import EXIT_CODES, emit_json, json_option, project_option, show, tell
from orchestrator.launch import continuing


@click.command("continue")
@run_argument
@click.option("--question", "named", multiple=True, metavar="ID", help="The question that the next --answer is for.")
@click.option("--answer", "texts", multiple=True, metavar="TEXT", help="May be repeated, once for each --question.")
@click.option("--decline", is_flag=True, help="Decline the question, or each that --question names.")
@click.option("--workers", type=int, metavar="N", help="Go on with a private Redis and N Celery workers.")
@click.option("--broker", metavar="URL", help="Go on with the cluster on this Redis.")
@click.option("--embedded", is_flag=True, help="Go on in this process.")
@json_option
@project_option
def continue_(
    name: str,
    named: tuple[str, ...],
    texts: tuple[str, ...],
    decline: bool,
    as_json: bool,
    project: Project,
    **place: Any,
) -> int:
    """Show the questions that wait for you, take your answers, and go on."""
    from orchestrator.cli.asking import question_lines
    from orchestrator.cli.run import conduct

    run = project.find_run(name)
    newest, found, live = continuing.pending(project, run)
    given: list[str | None] = [None] * max(len(named), 1) if decline else list(texts)
    if (decline and texts) or (given and len(given) != max(len(named), 1)):
        raise click.UsageError("Give one --answer for each --question, or --decline.")
    chosen = [continuing.pick(run, found, one) for one in named or ([None] if given else [])] or found
    if len({question.id for question in chosen}) < len(chosen):
        raise click.UsageError("A question is named twice.")
    for question in chosen:
        continuing.check_artifacts(project, newest, question)
    if given:
        answers = {question.id: text for question, text in zip(chosen, given, strict=True)}
    elif sys.stdin.isatty() and not as_json:
        answers = _ask(newest, chosen)
    else:
        lines = [line for question in chosen for line in question_lines(newest, question)]
        advice = f"\nTo answer: fanfold continue {newest.id} --question ID --answer TEXT (or --decline)"
        emit_json({"event": "workflow_questions", "questions": chosen}) if as_json else show(
            "\n".join([*lines, advice])
        )
        answers = {}
    if not answers:
        return EXIT_CODES["awaiting_operator"]
    if not live:
        return conduct(None, project, as_json, resume=newest.id, answers=answers, **place)
    for question in chosen:
        if question.id in answers:
            continuing.answer_live(newest, question, answers[question.id])
    tell(f"Answered. Run {newest.id} goes on.")
    return 0


def _ask(run: RunFolder, found: list[Question]) -> dict[str, str | None]:
    """The end of input leaves the rest for later."""
    from orchestrator.cli.asking import prompt_for, question_lines, understood

    answers: dict[str, str | None] = {}
    for question in found:
        tell("\n".join(question_lines(run, question)))
        while question.id not in answers:
            prompt_for(question, ", or nothing to leave it for later")
            line = sys.stdin.readline()
            if not line:
                return answers
            if line.isspace():
                break
            try:
                answers[question.id] = answer_for(question, understood(question, line)).text
            except Refused as refusal:
                tell(str(refusal))
    return answers


COMMANDS = [continue_]
