"""What a run says, in its journal and to whoever watches."""

import time
from collections.abc import Callable
from typing import Literal

from evidence.journal import Said
from orchestrator.engine.brief import Brief
from orchestrator.engine.ledger import Recorder


class Voice:
    def __init__(self, brief: Brief, recorder: Recorder, listener: Callable[[Said], object]) -> None:
        self._redactor = brief.redactor
        self._recorder = recorder
        self._listener = listener
        self._said_once = set(brief.announced)

    def say(self, source: Literal["phase", "log", "notice", "error"], text: str, keys: tuple[str, ...] = ()) -> None:
        event = Said(time.time(), source, self._redactor.text(text), keys)
        self._recorder.journal(event)
        self._listener(event)

    def notice(self, text: str) -> None:
        self.say("notice", text)

    def notice_once(self, text: str) -> None:
        if text not in self._said_once:
            self._said_once.add(text)
            self.notice(text)
