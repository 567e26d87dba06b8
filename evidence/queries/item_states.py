"""How each item of a lineage stands. A run may have millions, so these are arrays, and the answers stay on disk."""

import math
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice, pairwise
from typing import Any, Literal, NamedTuple

from evidence.errors import Damaged
from evidence.items import ItemEnded, ItemRecord, ItemsEntered
from evidence.lineage import bounds_of
from evidence.queries.rereading import Places, Rereader, with_spans
from evidence.queries.stored_items import StoredItems
from evidence.records import ReplayRecord, Settled
from evidence.run_folder import RunFolder

ItemStatus = Literal["completed", "failed", "pending", "unfinished", "outdated", "not run"]

_UNENDED = ("pending", "unfinished", "not run")
_NO_USAGE = -1


class ItemState(NamedTuple):
    status: ItemStatus
    ending: ItemEnded | None
    tokens: int | None
    cost: float | None

    @property
    def value(self) -> Any:
        return self.ending.value if self.ending else None


class ItemStates:
    def __init__(self, run: RunFolder, size: int, waiting: ItemStatus) -> None:
        """As this run alone has it."""
        self.statuses: list[ItemStatus] = ["not run"] * size
        self.groups = array("I", [0]) * size  # that have taken it
        self.may_have_fields = False
        self._run = run
        self._endings = Places(size)
        self._tokens, self._costs = array("q", [_NO_USAGE]) * size, array("d", [0]) * size  # a cost is NaN if unknown
        self._long_answers: _LongAnswers | None = None
        log = run.endings
        for record, offset, length in with_spans(log, ItemRecord) if log.exists() else ():
            indexes = record.items if type(record) is ItemsEntered else (record.item,)
            if indexes and not 0 <= min(indexes) <= max(indexes) < size:
                raise Damaged(log, f"it names an item that {run.items_path.name} doesn't have")
            if type(record) is ItemsEntered:
                for index in indexes:
                    self.statuses[index], self._endings.logs[index] = waiting, None
                    self.groups[index] += 1
            elif self._count(record):
                self._endings.put(record.item, log, offset, length)

    def _count(self, ending: ItemEnded) -> bool:
        """Whether it is now the item's ending. Where two branches have one item, a success doesn't hide a failure."""
        index = ending.item
        if usage := ending.usage:
            tokens = max(self._tokens[index], 0) + usage.tokens
            if tokens.bit_length() > 63:
                raise Damaged(self._run.endings, f"item {index + 1:,} has an impossible number of tokens")
            self._tokens[index] = tokens
            self._costs[index] += math.nan if usage.cost is None else usage.cost
        if self.statuses[index] == "failed":
            return False
        self.statuses[index] = ending.status
        self.may_have_fields |= bool(ending.answer) or isinstance(ending.value, dict)
        return True

    def fill_from_earlier_runs(self, runs: list[RunFolder], items: StoredItems, start: int) -> None:
        """A resume that has not yet come to an item must not hide the answer that it already has."""
        statuses, revised = self.statuses, False
        for earlier, later in reversed(list(pairwise(runs))):
            if not any(status in _UNENDED for status in islice(statuses, start, None)):
                return
            revised = revised or _revises(later, earlier)
            is_same = earlier.launch.items_sha256 == self._run.launch.items_sha256
            its_items = items if is_same else StoredItems.of(earlier)
            then = ItemStates(earlier, len(its_items.values), "unfinished")
            places: Iterable[int | None] = range(len(statuses)) if is_same else items.places_in(its_items)
            for index, place in islice(enumerate(places), start, None):
                if place is None or statuses[index] not in _UNENDED or then.groups[place] < self.groups[index]:
                    continue
                if then.statuses[place] == "completed":
                    self._take(index, then, place, "outdated" if revised else "completed")
                elif then.statuses[place] == "failed" and not revised and statuses[index] != "pending":
                    self._take(index, then, place, "failed")

    def _take(self, index: int, other: "ItemStates", place: int, status: ItemStatus) -> None:
        self.statuses[index] = status
        self._endings.put(index, *other._endings.get(place))
        self._tokens[index], self._costs[index] = other._tokens[place], other._costs[place]
        self.may_have_fields |= other.may_have_fields

    def __iter__(self) -> Iterator[ItemState]:
        with closing(Rereader()) as reader:
            for index, (status, tokens, cost) in enumerate(zip(self.statuses, self._tokens, self._costs, strict=True)):
                ending = reader.read(ItemEnded, *self._endings.get(index))
                if ending and (ending.answer or ending.field_answers):
                    self._long_answers = self._long_answers or _LongAnswers(self._run)
                    self._long_answers.restore(ending, reader)
                if tokens == _NO_USAGE:
                    yield ItemState(status, ending, None, None)
                elif math.isnan(cost):
                    yield ItemState(status, ending, tokens or None, None)
                else:
                    yield ItemState(status, ending, tokens, round(cost, 12))


class _LongAnswers:
    """An ending names the execution that gave a long answer, which is among the lineage's decisions."""

    def __init__(self, newest: RunFolder) -> None:
        self._newest = newest
        self._numbers: dict[str, int] = {}
        self._places = Places(0)
        runs = newest.lineage()
        for run, bound in zip(runs, bounds_of(runs), strict=True):
            reconciled = [(path, None) for path in run.reconciliation_logs()]
            for log, most in [(run.replay, bound.replay_length), *reconciled]:
                for record, offset, length in with_spans(log, ReplayRecord, most):
                    if type(record) is Settled and not record.outcome.cause:
                        self._numbers[record.execution] = self._places.add(log, offset, length)

    def restore(self, ending: ItemEnded, reader: Rereader) -> None:
        def answer_of(execution: str) -> Any:
            if execution not in self._numbers:
                raise Damaged(self._newest.replay, f"the answer of execution {execution} is missing")
            return reader.read(Settled, *self._places.get(self._numbers[execution])).outcome.value

        if ending.answer:
            ending.value = answer_of(ending.answer)
        elif ending.field_answers and isinstance(ending.value, dict):
            ending.value.update({name: answer_of(execution) for name, execution in ending.field_answers.items()})


def _revises(later: RunFolder, earlier: RunFolder) -> bool:
    now, then = later.launch, earlier.launch
    changed = (now.sources, now.input, now.models) != (then.sources, then.input, then.models)
    return changed or later.has_decided("invalidated")
