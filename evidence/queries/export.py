"""A lineage as a table: a row for each item, with its own columns and how it ended."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from evidence.errors import Refused
from evidence.items import plain_name
from evidence.project import Project
from evidence.queries.item_states import ItemStates, ItemStatus
from evidence.queries.status import State, state_of
from evidence.queries.stored_items import StoredItems
from evidence.run_folder import RunFolder

_ACCOUNT_COLUMNS = ("status", "cause", "message", "tokens", "cost")


class Table:
    """Its rows are read from the evidence each time that they are wanted."""

    def __init__(self, run_id: str, state: State, items: StoredItems, states: ItemStates) -> None:
        self.run_id = run_id
        self.state = state
        self.items = items
        self.states = states
        own: dict[str, Any] = {}
        for row in items.rows():
            own.update(row)
        self._own = list(own)
        self._fields, self._has_answer = self._answer_columns() if states.may_have_fields else ([], True)
        taken = set(map(plain_name, self._own))
        account = [_free_name(name, "fanfold_", taken) for name in _ACCOUNT_COLUMNS]
        answer = [_free_name("answer", "fanfold_", taken)] if self._has_answer else []
        self.columns = [*self._own, *answer, *(_free_name(name, "answer_", taken) for name in self._fields), *account]

    def _answer_columns(self) -> tuple[list[str], bool]:
        """The answers' fields, and whether a column is needed for whole answers.

        A field that only repeats the item's own cell, as in `{**row, "kind": kind}`, is left out.
        """
        says_more: dict[str, bool] = {}
        has_others = False
        for row, state in zip(self.items.rows(), self.states, strict=True):
            if isinstance(state.value, dict):
                for name, value in state.value.items():
                    says_more[name] = says_more.get(name) or name not in row or row[name] != value
            elif state.value is not None:
                has_others = True
        fields = [name for name, kept in says_more.items() if kept]
        return fields, has_others or not fields

    def counts(self) -> Counter[ItemStatus]:
        return Counter(self.states.statuses)

    def rows(self) -> Iterator[list[Any]]:
        for row, (status, ending, tokens, cost) in zip(self.items.rows(), self.states, strict=True):
            value: Any = ending and ending.value
            spread = isinstance(value, dict) and bool(self._fields)
            cells = list(map(row.get, self._own))
            if self._has_answer:
                cells.append(None if spread else value)
            cells += map(value.get, self._fields) if spread else [None] * len(self._fields)
            cells += (status, ending and ending.cause, ending and ending.message, tokens, cost)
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
    items = StoredItems.of(newest)
    if not items.values:
        raise Refused("no-items", f"Run {newest.id} was given no items, so it has no rows. See: fanfold result")
    waiting: ItemStatus = "pending" if state == "running" else "unfinished"
    states = ItemStates(newest, len(items.values), waiting)
    if state == "completed" and not any(states.groups):
        raise Refused(
            "no-item-endings",
            f"No group of run {newest.id} took its items, so its answers can't be matched to rows. They are in: "
            f"fanfold result {newest.id}. For a table, give run.pipeline the items themselves. That renames the "
            f"branches, so see what it would ask again with: fanfold run --resume {newest.id} --dry-run",
        )
    in_use = min(items.sample or len(items.values), len(items.values))
    is_between_groups = state != "completed" and states.statuses.count("completed") == in_use
    # What a completed run left out, it left out on purpose.
    states.fill_from_earlier_runs(runs, items, in_use if state == "completed" else 0)
    if is_between_groups:  # these values may be drafts for a group that never began
        states.statuses[:in_use] = [waiting] * in_use
    return Table(newest.id, state, items, states)
