"""A lineage as a table: a row for each item, with its own columns and how it ended."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import msgspec

from evidence.errors import Damaged, Refused
from evidence.items import ItemEnded, ItemList, ItemRecord, ItemsEntered, plain_name
from evidence.lineage import bounds_of, decisions
from evidence.logs import read_log
from evidence.project import Project
from evidence.records import Settled, Usage
from evidence.run_folder import RunFolder
from evidence.status import State, state_of

ItemStatus = Literal["completed", "failed", "pending", "unfinished", "outdated", "not run"]

_ACCOUNT_COLUMNS = ("status", "cause", "message", "tokens", "cost")


@dataclass(slots=True)
class Standing:
    """How one item stands."""

    status: ItemStatus = "not run"
    ending: ItemEnded | None = None
    usage: Usage | None = None
    groups: int = 0  # that have taken it

    @property
    def value(self) -> Any:
        return self.ending.value if self.ending else None


class Table:
    def __init__(self, run_id: str, items: ItemList, standings: list[Standing]) -> None:
        self.run_id = run_id
        self.items = items
        self.standings = standings
        self._own = items.columns()
        self._fields = self._answer_fields()
        values = (standing.value for standing in standings)
        self._has_answer = not self._fields or any(not isinstance(value, dict | None) for value in values)
        taken = set(map(plain_name, self._own))
        account = [_free_name(name, "fanfold_", taken) for name in _ACCOUNT_COLUMNS]
        answer = [_free_name("answer", "fanfold_", taken)] if self._has_answer else []
        self.columns = [*self._own, *answer, *(_free_name(name, "answer_", taken) for name in self._fields), *account]

    def _answer_fields(self) -> list[str]:
        """Without those that only repeat the item's own cell, as in `{**row, "kind": kind}`."""
        says_more: dict[str, bool] = {}
        for item, standing in zip(self.items.values, self.standings, strict=True):
            if isinstance(standing.value, dict):
                row = self.items.row(item)
                for name, value in standing.value.items():
                    says_more[name] = says_more.get(name) or name not in row or row[name] != value
        return [name for name, kept in says_more.items() if kept]

    def counts(self) -> Counter[ItemStatus]:
        return Counter(standing.status for standing in self.standings)

    def rows(self) -> Iterator[list[Any]]:
        for item, standing in zip(self.items.values, self.standings, strict=True):
            ending, usage, value = standing.ending, standing.usage, standing.value
            spread = isinstance(value, dict) and bool(self._fields)
            cells = list(map(self.items.row(item).get, self._own))
            if self._has_answer:
                cells.append(None if spread else value)
            cells += map(value.get, self._fields) if spread else [None] * len(self._fields)
            cells += (standing.status, ending and ending.cause, ending and ending.message)
            cost = None if usage is None or usage.cost is None else round(usage.cost, 12)
            tokens = usage.input_tokens + usage.output_tokens if usage else None
            cells += (None if cost is None and not tokens else tokens, cost)
            yield cells


def _free_name(name: str, prefix: str, taken: set[str]) -> str:
    while plain_name(name) in taken:
        name = prefix + name
    taken.add(plain_name(name))
    return name


def export_table(project: Project, run: RunFolder) -> Table:
    """Of the lineage's newest run, whichever of its runs is given."""
    runs = run.lineage()
    state, result = state_of(project, runs[-1])
    runs[-1].check_log_lengths(result)
    return table_of(runs, state)


def table_of(runs: list[RunFolder], state: State) -> Table:
    newest = runs[-1]
    items = newest.items()
    if not items.values:
        raise Refused("no-items", f"Run {newest.id} was given no items, so it has no rows. See: fanfold result")
    standings = _standings(newest, len(items.values), "pending" if state == "running" else "unfinished")
    if state == "completed" and not any(standing.groups for standing in standings):
        raise Refused(
            "no-item-endings",
            f"No group of run {newest.id} took its items, so its answers can't be matched to rows. They are in: "
            f"fanfold result {newest.id}. For a table, give run.pipeline the items themselves. That renames the "
            f"branches, so see what it would ask again with: fanfold run --resume {newest.id} --dry-run",
        )
    # What a completed run left out, it left out on purpose.
    open_from = 0 if state != "completed" else len(items.in_use)
    _fill_from_earlier_runs(runs, items, standings, open_from)
    _restore_long_answers(runs, [standing.ending for standing in standings if standing.ending])
    return Table(newest.id, items, standings)


def _standings(run: RunFolder, size: int, waiting: ItemStatus) -> list[Standing]:
    standings = [Standing() for _ in range(size)]
    for record in read_log(run.endings, ItemRecord) if run.endings.exists() else ():
        indexes = record.items if isinstance(record, ItemsEntered) else (record.item,)
        if indexes and not 0 <= min(indexes) <= max(indexes) < size:
            raise Damaged(run.endings, f"it names an item that {run.items_path.name} doesn't have")
        if isinstance(record, ItemsEntered):
            for index in indexes:
                standing = standings[index]
                standing.status, standing.ending, standing.groups = waiting, None, standing.groups + 1
            continue
        standing = standings[record.item]
        if record.usage:
            standing.usage = standing.usage + record.usage if standing.usage else record.usage
        if standing.status != "failed":  # where two branches have one item, a success doesn't hide a failure
            standing.status, standing.ending = record.status, record
    return standings


def _fill_from_earlier_runs(runs: list[RunFolder], items: ItemList, standings: list[Standing], start: int) -> None:
    """A resume that has not yet come to an item must not hide the answer that it already has."""
    unended = [
        index for index in range(start, len(standings)) if standings[index].status not in ("completed", "failed")
    ]
    identities = _identities(items) if unended and len(runs) > 1 else []
    revised = False
    for earlier, later in reversed(list(pairwise(runs))):
        if not unended:
            return
        revised = revised or _revises(later, earlier)
        its_items = earlier.items()
        before = dict(
            zip(_identities(its_items), _standings(earlier, len(its_items.values), "unfinished"), strict=True)
        )
        for index in unended:
            now, then = standings[index], before.get(identities[index])
            if then is None or then.groups < now.groups:
                continue
            if then.status == "completed":
                then.status = "outdated" if revised else "completed"
                standings[index] = then
            elif then.status == "failed" and not revised and now.status != "pending":
                standings[index] = then
        unended = [index for index in unended if standings[index].status in ("pending", "unfinished", "not run")]


def _revises(later: RunFolder, earlier: RunFolder) -> bool:
    now, then = later.launch, earlier.launch
    changed = (now.sources, now.input, now.models) != (then.sources, then.input, then.models)
    return changed or later.has_decided("invalidated")


def _identities(items: ItemList) -> list[tuple[bytes, int]]:
    encode = msgspec.json.Encoder(order="deterministic").encode
    seen: Counter[bytes] = Counter()
    identities = []
    for index, value in enumerate(items.values):
        content = encode((value, items.digests and items.digests[index]))
        seen[content] += 1
        identities.append((content, seen[content]))
    return identities


def _restore_long_answers(runs: list[RunFolder], endings: list[ItemEnded]) -> None:
    wanted = {ending.answer for ending in endings if ending.answer}
    wanted.update(
        execution for ending in endings if ending.field_answers for execution in ending.field_answers.values()
    )
    if not wanted:
        return
    answers = {
        record.execution: record.outcome.value
        for run, bound in zip(runs, bounds_of(runs), strict=True)
        for record in decisions(run, bound)
        if isinstance(record, Settled) and record.execution in wanted and not record.outcome.cause
    }
    if missing := wanted - answers.keys():
        raise Damaged(runs[-1].replay, f"the answer of execution {min(missing)} is missing")
    for ending in endings:
        if ending.answer:
            ending.value = answers[ending.answer]
        elif ending.field_answers and isinstance(ending.value, dict):
            ending.value.update({name: answers[execution] for name, execution in ending.field_answers.items()})
