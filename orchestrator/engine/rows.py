"""Rows as a workflow gets them: dicts, or instances of its model."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from evidence.items import ItemList, find_column
from orchestrator.engine.errors import WorkflowError

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

_COLUMNS_SHOWN = 40


class Row(dict[str, Any]):
    """Keeps its columns' spelling, and finds them whatever their case: `row["due_date"]` reads "Due Date"."""

    __slots__ = ()

    def __missing__(self, name: Any) -> Any:
        if column := self._column(name):
            return self[column]
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self._column(name) is not None

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(self._column(name) or name, value)

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(self._column(name) or name, default)

    def _column(self, name: object) -> str | None:
        return find_column(self, name) if isinstance(name, str) else None


def list_columns(columns: list[str]) -> str:
    more = f", and {len(columns) - _COLUMNS_SHOWN:,} more" if len(columns) > _COLUMNS_SHOWN else ""
    return ", ".join(column[:80] for column in columns[:_COLUMNS_SHOWN]) + more


def validate_rows(items: ItemList, model: Any, where: Callable[[int], str]) -> list[Any]:
    """`where` names the place of the item with that index, for the message."""
    from pydantic import BaseModel, ValidationError

    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise WorkflowError(f"items() takes a pydantic model's class or nothing, not {model!r}.")
    fit = _Fitting(model)
    instances: list[Any] = []
    first_problem, invalid = "", 0
    for index, value in enumerate(items.values):
        try:
            instances.append(model.model_validate(fit.arguments(items.row(value))))
        except ValidationError as error:
            invalid += 1
            if not first_problem:
                problems = "; ".join(_problem(details, items.row(value)) for details in error.errors()[:3])
                first_problem = f"{where(index)} is not a valid {model.__name__}: {problems}."
    if invalid:
        others = f" {invalid - 1:,} more are invalid." if invalid > 1 else ""
        raise WorkflowError(f"{first_problem}{others} Correct the items or the model.")
    return instances


class _Fitting:
    """Renames a row's columns to a model's fields."""

    def __init__(self, model: "type[BaseModel]") -> None:
        self._fields = {
            field.validation_alias if isinstance(field.validation_alias, str) else name: field
            for name, field in model.model_fields.items()
        }
        self._names: dict[str, str] = {}

    def arguments(self, row: dict[str, Any]) -> dict[str, Any]:
        arguments = {}
        for column, value in row.items():
            if column not in self._names:
                self._names[column] = find_column(self._fields, column) or column
            name = self._names[column]
            if name != column and name in row:
                continue  # the column that is spelled as the field wins
            field = self._fields.get(name)
            if value != "" or field is None or field.annotation is str:
                arguments[name] = value if isinstance(value, str) else copy.deepcopy(value)
            elif field.is_required():  # a table has no other way to say "no value" than an empty cell
                arguments[name] = None
        return arguments


def _problem(details: "ErrorDetails", row: dict[str, Any]) -> str:
    field = ".".join(map(str, details["loc"]))
    if not field:
        return details["msg"]
    if details["type"] == "missing":
        return f"it has no {field} (its columns are {list_columns(list(row))})"
    given = "empty" if details["input"] is None else repr(details["input"])[:80]
    return f"{field} is {given} ({details['msg']})"
