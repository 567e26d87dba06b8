"""A run's calls by phase, by label and by group. However many there are, the rows are few."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from evidence.journal import CallEnded, CallStarted, GroupEnded, GroupStarted, Said
from evidence.records import Spend

# A workflow may name a phase, label or group for each item. Past this many rows, the rest share one.
_MOST_ROWS = 60
OTHERS = "(others)"


class Counts(Struct):
    open: int = 0  # started and not ended
    completed: int = 0  # in this run
    failed: int = 0  # in this run
    reused: int = 0

    @property
    def ended(self) -> int:
        return self.completed + self.failed + self.reused

    def end(self, event: CallEnded, *, was_open: bool) -> None:
        self.open -= was_open
        if event.replayed:
            self.reused += 1
        elif event.cause:
            self.failed += 1
        else:
            self.completed += 1


class LabelRow(Struct):
    phase: str | None
    label: str
    calls: Counts = msgspec.field(default_factory=Counts)
    seconds: float = 0.0  # of all its calls together
    usage: Spend = msgspec.field(default_factory=Spend)


class GroupRow(Struct):
    """Every group with one title, at one depth, in one phase."""

    phase: str | None
    title: str
    depth: int
    groups: int = 0
    branches: int = 0
    # Branches. The journal gives these only once their group has ended.
    completed: int = 0
    failed: int = 0
    quiet: int = 0  # in groups that go on: those that have made a call, and have none open
    calls: Counts = msgspec.field(default_factory=Counts)


@dataclass(slots=True)
class OpenGroup:
    row: GroupRow
    branches: int
    depth: int
    outer: "OpenGroup | None"
    ended_calls: int = 0
    quiet: int = 0
    open_calls: dict[str, int] = field(default_factory=dict)  # by branch

    def touch(self, branch: str, change: int) -> None:
        before = self.open_calls.get(branch)
        after = self.open_calls[branch] = (before or 0) + change
        quieter = (after == 0) - (before == 0)
        self.quiet += quieter
        self.row.quiet += quieter


class Breakdown:
    def __init__(self) -> None:
        self._labels: dict[tuple[str | None, str], LabelRow] = {}
        self._groups: dict[tuple[str | None, str, int], GroupRow] = {}
        self._open: dict[tuple[str, ...], OpenGroup] = {}  # by the branch that waits for it
        self._phases: dict[tuple[str, ...], str] = {}  # by branch

    @property
    def outermost(self) -> OpenGroup | None:
        return self._open.get(())

    def labels(self) -> list[LabelRow]:
        return deepcopy(list(self._labels.values()))

    def groups(self) -> list[GroupRow]:
        return deepcopy(list(self._groups.values()))

    def phase_named(self, event: Said) -> None:
        self._phases[event.keys] = event.text

    def group_started(self, event: GroupStarted) -> None:
        name = (self._phase_of(event.keys), event.title, len(event.keys))
        if name not in self._groups and len(self._groups) >= _MOST_ROWS:
            name = (None, OTHERS, 0)
        row = self._groups.get(name) or self._groups.setdefault(name, GroupRow(*name))
        row.groups += 1
        row.branches += event.branches
        self._open[event.keys] = OpenGroup(row, event.branches, len(event.keys), self._innermost(event.keys))

    def group_ended(self, event: GroupEnded) -> None:
        if group := self._open.pop(event.keys, None):
            group.row.completed += event.completed
            group.row.failed += event.failed
            group.row.quiet -= group.quiet
            for branch in group.open_calls if len(self._phases) > 1 else ():  # the next group may reuse its keys
                self._phases.pop((*event.keys, branch), None)

    def call_started(self, event: CallStarted) -> None:
        self._label_row(event.phase, event.label).calls.open += 1
        for group, branch in self._groups_around(event.keys):
            group.row.calls.open += 1
            group.touch(branch, 1)

    def call_ended(self, start: CallStarted | None, event: CallEnded) -> None:
        was_open = start is not None
        row = self._label_row(start.phase if start else self._phase_of(event.keys), event.label)
        row.calls.end(event, was_open=was_open)
        row.seconds += event.at - start.at if start else 0.0
        row.usage.add(event.usage)
        for group, branch in self._groups_around(event.keys):
            group.row.calls.end(event, was_open=was_open)
            group.ended_calls += 1
            group.touch(branch, -was_open)

    def _groups_around(self, keys: tuple[str, ...]) -> Iterator[tuple[OpenGroup, str]]:
        """Innermost first, each with the branch that `keys` lies in."""
        group = self._innermost(keys)
        while group:
            yield group, keys[group.depth]
            group = group.outer

    def _innermost(self, keys: tuple[str, ...]) -> OpenGroup | None:
        for depth in range(len(keys) - 1, -1, -1):
            if group := self._open.get(keys[:depth]):
                return group
        return None

    def _label_row(self, phase: str | None, label: str) -> LabelRow:
        if row := self._labels.get((phase, label)):
            return row
        name = (phase, label) if len(self._labels) < _MOST_ROWS else (None, OTHERS)
        return self._labels.setdefault(name, LabelRow(*name))

    def _phase_of(self, keys: tuple[str, ...]) -> str | None:
        for depth in range(len(keys), -1, -1) if self._phases else ():
            if phase := self._phases.get(keys[:depth]):
                return phase
        return None
