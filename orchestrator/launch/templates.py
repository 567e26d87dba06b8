"""The prompt template of `fanfold map`. It is filled in one pass, so braces in the data stay text."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Refused
from evidence.items import ItemList, find_column, plain_name
from orchestrator.engine.rows import list_columns
from orchestrator.launch.text_files import read_text

_BRACES = re.compile(r"\{(\{[^{}]*\})\}|\{([^{}\n]+)\}")
# Other text in braces, such as an example of JSON, is a placeholder only if a column has that very name.
_NAME = re.compile(r" *\w[\w .-]*")


class Template:
    def __init__(self, text: str, items: ItemList, root: Path) -> None:
        self._text = text
        self._items = items
        self._root = root
        self._columns = items.columns()
        self._offered = self._columns if items.digests is None else [*self._columns, "content"]
        # By the text between the braces. None stands for the whole item.
        self._placeholders: dict[str, str | None] = {}
        for name in (match[2] for match in _BRACES.finditer(text) if match[2]):
            if column := find_column(self._offered, name):
                self._placeholders[name] = column
            elif plain_name(name) == "item":
                self._placeholders[name] = None
            elif _NAME.fullmatch(name) or self._is_misspelt(name):
                self._refuse(
                    f"The template has {{{name}}}, which is no column", f"For the text itself, write {{{{{name}}}}}."
                )
        if not self._placeholders:
            self._refuse(
                "The template has no placeholder, so every item would get the same prompt", "Put one in braces."
            )

    def _is_misspelt(self, name: str) -> bool:
        """As {Cost ($)} is for "Cost (€)"."""
        columns = [plain_name(column) for column in self._offered]
        return name[0].isalnum() and bool(difflib.get_close_matches(plain_name(name), columns, 1, cutoff=0.8))

    def _refuse(self, problem: str, remedy: str) -> None:
        if self._offered == ["item"]:
            remedy += " If the items are a table, name its format with --items-format."
        columns = list_columns([f"{{{column}}}" for column in self._offered])
        raise Refused("unknown-column", f"{problem}. The items offer: {columns}. {remedy}")

    def check(self, where: Callable[[int], str]) -> None:
        """Refuses an item that it can't make a prompt of."""
        for index, item in enumerate(self._items.values):
            try:
                blank = not self.fill(item).strip()
            except KeyError as missing:
                problem = f"has no {missing.args[0]}. Give it one, or take that out of the template"
                raise Refused("bad-items", f"{where(index)} {problem}.") from None
            except Refused as refusal:
                raise Refused(refusal.code, f"{refusal} Or leave it out of --glob.") from None
            if blank:
                raise Refused("bad-items", f"{where(index)} makes a blank prompt. Remove it, or add to the template.")

    def fill(self, item: Any) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[2] not in self._placeholders:
                return match[1] or match[0]
            value = self._value(item, self._placeholders[match[2]])
            return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()

        return _BRACES.sub(replace, self._text)

    def _value(self, item: Any, column: str | None) -> Any:
        if column is None:
            return item
        if column not in self._columns:
            return read_text(self._root / item)
        row = self._items.row(item)
        return row[find_column(row, column) or column]
