"""Putting questions to the person at the terminal."""

import os
import select
import sys
import termios
from collections.abc import Iterator
from contextlib import suppress

from evidence.artifacts import path_to_show
from evidence.documents import Question, Result
from evidence.errors import Refused
from evidence.journal import Said
from evidence.run_folder import RunFolder
from orchestrator.cli.terminal import tell
from orchestrator.cli.watching import Watcher
from orchestrator.launch import continuing
from orchestrator.launch.options import Progress

DECLINE = "/decline"
_QUESTIONS_SHOWN = 5


def question_lines(run: RunFolder, question: Question) -> Iterator[str]:
    """The question's own text is indented, so that it can't pass for ours."""
    yield f"\nQuestion {question.id}, from {question.name}:"
    yield from (f"  {line}" for line in question.prompt.splitlines())
    for number, option in enumerate(question.options, 1):
        yield f"    {number}. {' '.join(option.splitlines())}"
    yield from (f"  Artifact {artifact.name}: {path_to_show(run, artifact)}" for artifact in question.artifacts)


def prompt_for(question: Question, more: str = "") -> None:
    what = "an option or its number" if question.options else "your answer"
    print(f"Type {what}, or {DECLINE}{more}: ", end="", file=sys.stderr, flush=True)


def understood(question: Question, line: str) -> str | None:
    text = line.strip()
    if text == DECLINE:
        return None
    by_number = {str(number): option for number, option in enumerate(question.options, 1)}
    return text if text in question.options else by_number.get(text, text)


class AskingWatcher(Watcher):
    """Shows live questions one at a time. While one is up, the panel is away and other lines wait."""

    def __init__(self, *, as_json: bool, on_terminal: bool) -> None:
        super().__init__(as_json=as_json, on_terminal=on_terminal)
        self._can_ask = on_terminal and sys.stdin is not None and sys.stdin.isatty()
        self._showing: Question | None = None
        self._dealt_with: set[str] = set()
        self._held_back: list[Said] = []

    def started(self, run: RunFolder, opening: str) -> None:
        self._run = run
        super().started(run, opening)

    def said(self, event: Said) -> None:
        if self._showing:
            self._held_back.append(event)
        else:
            super().said(event)

    def progressed(self, progress: Progress) -> None:
        waiting = [question for question in progress.questions if question.id not in self._dealt_with]
        if self._showing and self._showing not in waiting:
            self._put_away("\nThat question is no longer waiting.")
        if self._showing:
            self._listen(self._showing)
        elif waiting and self._can_ask:
            self._put_up(waiting[0])
        else:
            for question in waiting:
                self._dealt_with.add(question.id)
                command = f"fanfold continue {self._run.id} --question {question.id} --answer TEXT"
                tell("\n".join([*question_lines(self._run, question), f"To answer it: {command}"]))
            super().progressed(progress)

    def ended(self, run: RunFolder, result: Result, persisted: bool) -> None:
        if self._showing:
            self._put_away("")
        super().ended(run, result, persisted)
        for question in result.questions[:_QUESTIONS_SHOWN]:
            tell("\n".join(question_lines(run, question)))
        if result.questions:
            tell(f"\n{len(result.questions):,} question(s) wait for you. To answer: fanfold continue {run.id}")

    def _put_up(self, question: Question) -> None:
        self._close_panel()
        self._showing = question
        with suppress(termios.error):  # what was typed before it showed is no answer to it
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        tell("\n".join(question_lines(self._run, question)))
        prompt_for(question)

    def _listen(self, question: Question) -> None:
        if not select.select([sys.stdin], [], [], 0)[0]:
            return None
        typed = os.read(sys.stdin.fileno(), 65536)
        if not typed:  # the end of input answers nothing
            self._can_ask = False
            return self._put_away("")
        try:
            continuing.answer_live(self._run, question, understood(question, typed.decode(errors="replace")))
        except Refused as refusal:
            tell(str(refusal))
            return prompt_for(question)
        self._dealt_with.add(question.id)
        return self._put_away(None)

    def _put_away(self, last_words: str | None) -> None:
        self._showing = None
        if last_words is not None:
            tell(last_words)
        while self._held_back:
            super().said(self._held_back.pop(0))
