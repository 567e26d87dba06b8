"""What an item's branch used and gave, as the record that `export` reads."""

from contextvars import ContextVar
from typing import Any

from evidence.items import ItemEnded
from evidence.records import Settled, Usage
from evidence.redaction import Redactor
from orchestrator.engine.errors import Outcome
from orchestrator.engine.values import stored_form, to_json

_LONG = 400  # characters. Below this, a reference saves little and costs export a second log to read.


class ItemAccount:
    __slots__ = ("_item", "_long_answers", "_usage")

    def __init__(self, item: int) -> None:
        self._item = item
        self._usage: Usage | None = None
        self._long_answers: dict[str | bytes, str] = {}  # the execution that gave each

    def add(self, call: Settled) -> None:
        outcome = call.outcome
        if outcome.usage:
            self._usage = self._usage + outcome.usage if self._usage else outcome.usage
        if not outcome.cause and len(answer := _frozen(outcome.value)) >= _LONG:
            self._long_answers[answer] = call.execution

    def ending(self, outcome: Outcome[Any] | None, redactor: Redactor) -> ItemEnded | None:
        """With no outcome, the branch was cut off. That is worth a record only if it had spent something."""
        ending = ItemEnded(self._item, usage=self._usage)
        if outcome is None:
            ending.status = "unfinished"
            return ending if ending.usage else None
        if outcome.ok and isinstance(outcome.value, Outcome):  # from try_agent: its failure is no answer
            outcome = outcome.value
        if not outcome.ok:
            ending.status, ending.cause = "failed", str(outcome.cause)
            ending.message = redactor.text(str(outcome.message or ""))
        try:
            self._store(ending, outcome.value, redactor)
        except Exception:  # a branch may return anything, and a table must not be what fails it
            ending.value = f"<a {type(outcome.value).__name__}, which can't be stored as JSON>"
        return ending

    def _store(self, ending: ItemEnded, value: Any, redactor: Redactor) -> None:
        if type(value) is not str:
            value = stored_form(value)
        if self._long_answers:
            ending.answer = self._long_answers.get(_frozen(value))
            if ending.answer:
                return
        fields = value.items() if self._long_answers and isinstance(value, dict) else ()
        answers = {name: execution for name, field in fields if (execution := self._long_answers.get(_frozen(field)))}
        ending.value = redactor.value({**value, **dict.fromkeys(answers)} if answers else value)
        ending.field_answers = answers or None


def _frozen(value: Any) -> str | bytes:
    """A workflow may change a typed answer in place, and then it is no longer the one on disk."""
    return value if isinstance(value, str) else to_json(value, canonical=True)


current_item: ContextVar[ItemAccount | None] = ContextVar("current_item", default=None)


def charge_item(call: Settled) -> None:
    if account := current_item.get():
        account.add(call)
