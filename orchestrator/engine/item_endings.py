"""What an item's branch used and gave, as the record that `export` reads."""

from contextvars import ContextVar
from typing import Any

import msgspec

from evidence.items import ItemEnded
from evidence.records import Settled, Usage
from evidence.redaction import Redactor
from orchestrator.engine.errors import Outcome
from orchestrator.engine.values import to_json

_LONG = 400  # characters. Below this, a reference saves little and costs export a second log to read.


class ItemAccount:
    __slots__ = ("_calls", "_item")

    def __init__(self, item: int) -> None:
        self._item = item
        self._calls: list[Settled] = []

    def add(self, call: Settled) -> None:
        self._calls.append(call)

    def ending(self, outcome: Outcome[Any] | None, redactor: Redactor) -> ItemEnded | None:
        """With no outcome, the branch was cut off. That is worth a record only if it had spent something."""
        ending = ItemEnded(self._item, usage=self._usage())
        if outcome is None:
            ending.status = "unfinished"
            return ending if ending.usage else None
        if isinstance(outcome.value, Outcome):  # from try_agent, whose failure must not pass for an answer
            outcome = outcome.value
        if not outcome.ok:
            ending.status, ending.cause = "failed", outcome.cause
            ending.message = redactor.text(outcome.message or "")
        self._store(ending, outcome.value, redactor)
        return ending

    def _usage(self) -> Usage | None:
        total = None
        for call in self._calls:
            if usage := call.outcome.usage:
                total = total + usage if total else usage
        return total

    def _store(self, ending: ItemEnded, value: Any, redactor: Redactor) -> None:
        value, size = (value, len(value)) if type(value) is str else _as_json(value)
        if size >= _LONG:
            ending.answer = self._execution_that_gave(value)
            if ending.answer:
                return
            if isinstance(value, dict):
                long = (name for name, field in value.items() if isinstance(field, str) and len(field) >= _LONG)
                answers = {name: execution for name in long if (execution := self._execution_that_gave(value[name]))}
                value.update(dict.fromkeys(answers))
                ending.field_answers = answers or None
        ending.value = redactor.value(value)

    def _execution_that_gave(self, value: Any) -> str | None:
        return next((call.execution for call in reversed(self._calls) if call.outcome.value == value), None)


def _as_json(value: Any) -> tuple[Any, int]:
    try:
        encoded = to_json(value)
        return msgspec.json.decode(encoded), len(encoded)
    except Exception:  # a branch may return anything, and a table must not be what fails it
        return f"<a {type(value).__name__}, which can't be stored as JSON>", 0


current_item: ContextVar[ItemAccount | None] = ContextVar("current_item", default=None)


def charge_item(call: Settled) -> None:
    if account := current_item.get():
        account.add(call)
