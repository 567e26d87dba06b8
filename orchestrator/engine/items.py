"""The caller's items inside a run: handing them to the workflow, and knowing them when they come back in a group."""

import copy
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from evidence.items import ItemList, ItemRecord, ItemsEntered, key_of
from orchestrator.engine.branch import item_identity
from orchestrator.engine.rows import Row, validate_rows


class Items:
    def __init__(self, stored: ItemList | None = None) -> None:
        self.stored = stored or ItemList([])
        self.record: Callable[[ItemRecord], None] = lambda _: None
        self.named: set[int | None] = set()  # taken by a pipeline, or by their keys
        # By id(). Each object is kept, so that its id is never another's.
        self._handed_out: dict[int, tuple[int, Any]] = {}

    def hand_out(self, model: Any = None) -> list[Any]:
        """Copies, so that a workflow can't change what a later call of this gives."""
        stored = self.stored
        if model is None:
            given = list(map(_copy, stored.in_use))
        else:
            given = validate_rows(stored, model, lambda index: f"Item {index + 1:,}")[: stored.sample]
        for index, item in enumerate(given):
            if not isinstance(item, str | int | float | None):  # equal ones may be one object
                self._handed_out[id(item)] = index, item
        return given

    def find(self, members: Sequence[Any]) -> list[int | None]:
        """Which item each member is: the very object that was handed out, else one with the same content."""
        if not self.stored.values:
            return [None] * len(members)
        if len(members) == len(in_use := self.stored.in_use) and all(map(operator.is_, members, in_use)):
            return list(range(len(members)))
        seen: Counter[Hashable] = Counter()
        found: list[int | None] = []
        for member in members:
            if handed_out := self._handed_out.get(id(member)):
                found.append(handed_out[0])
            elif twins := self._by_content.get(content := _content(member)):
                found.append(twins[seen[content] % len(twins)])
                seen[content] += 1
            else:
                found.append(None)
        return found

    def has(self, value: Any) -> bool:
        """Without looking into the value, which may be anything."""
        return id(value) in self._handed_out or (isinstance(value, str) and value in self._by_content)

    def find_by_keys(self, keys: Sequence[str | int]) -> list[int | None]:
        """Only if every key is an item's, since a few may be so by chance."""
        found = [self._by_key.get(str(key)) for key in keys]
        return [None] * len(keys) if None in found else found

    def belong_to(self, outer: "Items", members: Sequence[Any]) -> None:
        """For a saved child's items. Those that are its parent's too keep their files' digests, and their rows."""
        places = outer.find(members)
        self.named.update(item for item, place in enumerate(places) if place is not None and place in outer.named)
        if (digests := outer.stored.digests) and any(place is not None for place in places):
            self.stored.digests = ["" if place is None else digests[place] for place in places]

        def record(event: ItemRecord) -> None:
            if isinstance(event, ItemsEntered):
                if entered := [place for item in event.items if (place := places[item]) is not None]:
                    outer.named.update(places[item] for item in event.items if item in self.named)
                    outer.record(ItemsEntered(entered))
            elif (place := places[event.item]) is not None:
                outer.record(replace(event, item=place))

        self.record = record

    def key(self, index: int) -> str | None:
        stored = self.stored
        return None if stored.key is None else key_of(stored.row(stored.values[index]), stored.key)

    @cached_property
    def _by_content(self) -> dict[Hashable, list[int]]:
        indexes: dict[Hashable, list[int]] = {}
        for index, value in enumerate(self.stored.in_use):
            indexes.setdefault(_content(value), []).append(index)
        return indexes

    @cached_property
    def _by_key(self) -> dict[str, int]:
        """With no --key, a line or a path is its own key."""
        names = ((self.key(index) or value, index) for index, value in enumerate(self.stored.in_use))
        return {name: index for name, index in names if isinstance(name, str)}


def _content(value: Any) -> Hashable:
    return str(value) if isinstance(value, str | PurePath) else (item_identity(value),)


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return Row({name: cell if isinstance(cell, str) else copy.deepcopy(cell) for name, cell in value.items()})
    return copy.deepcopy(value) if isinstance(value, list) else value
