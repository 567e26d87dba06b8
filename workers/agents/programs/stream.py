"""Following the events of one start of a coding agent: its answer, its limits, its usage and its transcript."""

import json
import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import msgspec

from evidence.records import Trouble, Usage
from evidence.work import AgentWork
from workers.agents.prices import is_count
from workers.context import Context, Failed

Event = dict[str, Any]

_SESSION = re.compile(r"\w[\w.:-]{0,200}", re.ASCII)


@dataclass
class Session:
    """The agent's own record of a conversation, which it keeps in the home folder of the worker's user."""

    id: str | None = None
    counted: tuple[int, int] = (0, 0)  # for an agent that reports the tokens of the whole session each time

    def state(self) -> str | None:
        return self.id and (" ".join(map(str, (self.id, *self.counted))) if any(self.counted) else self.id)

    @classmethod
    def of(cls, state: str) -> "Session":
        session, read, written, *_ = *state.split(), 0, 0
        return cls(str(session), (int(read), int(written)))


class Stream(ABC):
    """A subclass knows one agent's events, and calls the methods below for what they mean."""

    def __init__(self, work: AgentWork, context: Context, session: Session) -> None:
        self.work = work
        self.context = context
        self.session = session
        self.opened = False  # it has its session, so it may have begun to work
        self.has_acted = False  # it has used a tool, so its session has what we said
        self.settled = False  # it has said that it does nothing more
        self.answer = ""
        self.problem: Trouble | Failed | None = None  # how its last request failed
        self.halt: Failed | None = None  # why it must be killed
        self.owes_usage = False  # it has made a request whose usage it has yet to report
        self._usage_before = context.usage

    @abstractmethod
    def read(self, event: Event) -> None:
        """Raises Failed to have the agent killed."""

    def listen(self, lines: list[bytes]) -> bool:
        """What arrives after a halt is still read, since it was done and paid for."""
        for event in filter(None, map(_event_in, lines)):
            self.context.progress()
            try:
                self.read(event)
            except Failed as failure:
                self.halt = self.halt or failure
            except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
                what = f"{self.work.model.api} sent an event that Fanfold can't read ({event['type']}: {error!r})."
                self.halt = self.halt or Failed("provider-error", f"{what} Is its version one that is supported?")
        return self.halt is None

    def open(self, session: str) -> None:
        if not _SESSION.fullmatch(session):  # it becomes an argument, and is stored
            raise ValueError(session)
        self.opened, self.session.id = True, session

    def answered_by(self, model: str) -> None:
        self.context.model = self.context.redactor.text(model)

    def say(self, text: str) -> None:
        self.transcribe_answer()
        self.answer = self.context.redactor.text(text)

    def transcribe_answer(self) -> None:
        """The last text is the outcome, and goes to the transcript only if something follows it."""
        if self.answer:
            self.context.transcribe("assistant", self.answer)
        self.answer = ""

    def call_tool(self, name: str, arguments: Any) -> None:
        self.has_acted = True
        self.transcribe_answer()
        self.context.transcribe("tool call", f"{name} {json.dumps(arguments, ensure_ascii=False)}")
        self.context.count_tool_calls()

    def tool_result(self, content: Any) -> None:
        self.context.transcribe("tool result", text_in(content))

    def spend(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        self.context.usage += self._priced(input_tokens, output_tokens, cost)
        self.owes_usage = False

    def spent_in_all(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        """Replaces what this start has reported so far."""
        self.context.usage = self._usage_before
        self.spend(input_tokens, output_tokens, cost)

    def _priced(self, input_tokens: int, output_tokens: int, cost: float | None) -> Usage:
        """Agents report 0 for a price or a count that they don't know, and Pi a negative price for a router."""
        price = self.work.model.price
        if not (is_count(input_tokens) and is_count(output_tokens) and math.isfinite(cost or 0)):
            raise ValueError(input_tokens, output_tokens, cost)
        if not input_tokens and not output_tokens:
            return Usage(cost=None)
        reported = float(cost) if cost and cost > 0 else None
        return Usage(input_tokens, output_tokens, price.of(input_tokens, output_tokens) if price else reported)


def text_in(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _event_in(line: bytes) -> Event | None:
    """Wrappers and warnings put other lines among the events."""
    try:
        event = msgspec.json.decode(line)
    except (ValueError, RecursionError):
        try:
            event = json.loads(line.decode(errors="replace"))  # it allows half of a surrogate pair
        except (ValueError, RecursionError):
            return None
    return event if isinstance(event, dict) and "type" in event else None
