"""Questions for the operator: handoffs that a run left, and those that a running agent is waiting on.

A live question is a file, and its answer is another that only one writer can create. So any terminal or page may
answer, and of two that race, one does.
"""

import getpass
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from evidence.documents import Answer, Question, read_document, write_document
from evidence.errors import Refused
from evidence.files import exists_now
from evidence.run_folder import RunFolder


def operator_name() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"


def answer_for(question: Question, text: str | None) -> Answer:
    """None declines. An option may be given in any case."""
    if text is not None and question.options and text not in question.options:
        near = [option for option in question.options if option.strip().casefold() == text.strip().casefold()]
        if len(near) != 1:
            options = ", ".join(question.options)
            raise Refused("bad-answer", f"{text!r} is not an option of question {question.id}. Give one of: {options}")
        [text] = near
    if text is not None and not text.strip():
        raise Refused("bad-answer", f"The answer to question {question.id} is blank. Give one, or decline it.")
    return Answer(text, operator_name(), time.time())


def handoff_answers(runs: list[RunFolder]) -> dict[str, Answer]:
    return {question: answer for run in runs for question, answer in run.launch.answers.items()}


def _live_path(run: RunFolder, question: str, kind: str) -> Path:
    return run.runtime / "questions" / f"{question}.{kind}.json"


def ask_live(run: RunFolder, question: Question) -> None:
    write_document(_live_path(run, question.id, "question"), question)


def live_questions(run: RunFolder) -> list[Question]:
    """Those with no answer yet, oldest first."""
    asked = (path.name.partition(".")[0] for path in (run.runtime / "questions").glob("*.question.json"))
    pending = (name for name in asked if not exists_now(_live_path(run, name, "answer")))
    questions = (read_document(_live_path(run, name, "question"), Question) for name in pending)
    return sorted(questions, key=lambda question: int(question.id.split("-")[1]))


def answer_live(run: RunFolder, question: str, answer: Answer) -> bool:
    """False if it has an answer already, or was withdrawn."""
    with suppress(FileExistsError):
        write_document(_live_path(run, question, "answer"), answer, exclusive=True)
        return True
    return False


def live_answer(run: RunFolder, question: str) -> Answer | None:
    path = _live_path(run, question, "answer")
    return read_document(path, Answer) if exists_now(path) else None
