"""Answering the operator's questions: which are pending, and that each is answered once."""

from collections.abc import Mapping
from itertools import dropwhile

from evidence import artifacts, questions
from evidence.documents import Answer, Question
from evidence.errors import Refused
from evidence.project import Project
from evidence.queries.status import state_of
from evidence.run_folder import RunFolder


def pending(project: Project, run: RunFolder) -> tuple[RunFolder, list[Question], bool]:
    """The lineage's newest run, its questions, and whether they are live ones."""
    newest = run.lineage()[-1]
    state, result = state_of(project, newest)
    found = questions.live_questions(newest) if state == "running" else result.questions if result else []
    if not found:
        advice = {"running": "", "completed": ""}.get(state, f" To go on: fanfold run --resume {newest.id}")
        raise Refused("nothing-pending", f"No question is waiting for an answer: run {newest.id} is {state}.{advice}")
    return newest, found, state == "running"


def pick(run: RunFolder, found: list[Question], given: str | None) -> Question:
    """Only its whole id reaches a question that `run` didn't ask: a later one is not what the person saw."""
    if exact := [question for question in found if question.id == given]:
        return exact[0]
    if given is None and len(found) > 1:
        raise Refused("which-question", f"{len(found)} questions are waiting. Name one with --question ID.")
    matches = [q for q in found if given in (None, q.name) or (given and len(given) >= 4 and q.id.startswith(given))]
    see = f"fanfold continue {run.id}"
    if len(matches) != 1:
        fits = f"fits {len(matches)}" if matches else "is none"
        raise Refused("which-question", f"{given!r} {fits} of the waiting questions. See them: {see}")
    if matches[0].id not in [question.id for question in _first_asked(run)]:
        raise Refused("already-answered", f"Run {run.id} has been continued, and waits on another question. See: {see}")
    return matches[0]


def _first_asked(run: RunFolder) -> list[Question]:
    """By `run`, or if it was interrupted before it asked anything, by the resume that took its place."""
    for member in dropwhile(lambda member: member.id != run.id, run.lineage()):
        if result := member.ending():
            return result.questions
        if asked := questions.live_questions(member):
            return asked
    return []


def check_artifacts(project: Project, run: RunFolder, question: Question) -> None:
    for artifact in question.artifacts:
        artifacts.read(project, artifact, run if artifact.run_id == run.first.id else None)


def accept(project: Project, run: RunFolder, given: Mapping[str, str | None]) -> dict[str, Answer]:
    """Asked again once the lease is held, so that of two racing continuations one runs."""
    newest = run.lineage()[-1]
    waiting = {question.id: question for question in result.questions} if (result := newest.ending()) else {}
    answers = {}
    for name, text in given.items():
        if name not in waiting:
            raise Refused(
                "already-answered", f"The question {name} is not waiting any more. See: fanfold status {newest.id}"
            )
        check_artifacts(project, newest, waiting[name])
        answers[name] = questions.answer_for(waiting[name], text)
    return answers


def answer_live(run: RunFolder, question: Question, text: str | None) -> None:
    if not questions.answer_live(run, question.id, questions.answer_for(question, text)):
        raise Refused("already-answered", f"The question {question.id} has been answered, or its call has ended.")
