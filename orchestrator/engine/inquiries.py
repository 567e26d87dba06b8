"""Live questions: an agent waits on its worker while the operator answers."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from evidence import questions
from evidence.documents import Answer, Question
from evidence.errors import FanfoldError
from evidence.presentation import duration_text
from evidence.records import Call, Inquiry
from evidence.run_folder import RunFolder
from orchestrator.engine.halting import Halting
from orchestrator.engine.voice import Voice

_POLL_SECONDS = 0.1


class Inquiries:
    def __init__(self, run: RunFolder, halting: Halting, voice: Voice) -> None:
        self.pending: dict[str, Question] = {}  # oldest first
        self._halting = halting
        self._voice = voice
        self._run = run
        self._numbers = itertools.count(1)
        self._waits: dict[str, asyncio.Task[None]] = {}  # by execution

    def ask(self, execution: str, call: Call, inquiry: Inquiry, reply: Callable[[bool, str], None]) -> None:
        asked = [
            Question(
                f"live-{next(self._numbers)}-{self._run.id[-4:]}",
                call.name,
                query.question,
                query.options,
                [],
                time.time(),
            )
            for query in inquiry.queries
        ]
        self._waits[execution] = asyncio.create_task(self._wait(call, asked, reply))

    def withdraw(self, execution: str) -> None:
        if wait := self._waits.pop(execution, None):
            wait.cancel()

    def close(self) -> None:
        for execution in list(self._waits):
            self.withdraw(execution)

    async def _wait(self, call: Call, asked: list[Question], reply: Callable[[bool, str], None]) -> None:
        answers: dict[str, Answer] = {}
        try:
            for question in asked:
                questions.ask_live(self._run, question)
                self.pending[question.id] = question
            while len(answers) < len(asked):
                await asyncio.sleep(_POLL_SECONDS)
                for question in asked:
                    if question.id not in answers and (answer := questions.live_answer(self._run, question.id)):
                        answers[question.id] = answer
                        del self.pending[question.id]
            waited = duration_text(time.time() - asked[0].asked_at)
            self._voice.say(
                "log", f"{call.label} waited {waited} for the operator's answer to {', '.join(answers)}.", call.keys
            )
            reply(True, msgspec.json.encode([answers[question.id].text for question in asked]).decode())
        except FanfoldError as fault:
            self._halting.fail(fault)
        finally:
            for question in asked:
                if self.pending.pop(question.id, None):
                    with suppress(FanfoldError):
                        questions.answer_live(self._run, question.id, Answer(None, "withdrawn", time.time()))
