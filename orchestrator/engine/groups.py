"""`parallel` and `pipeline`: start every branch, wait for all, and keep declared order."""

import asyncio
import inspect
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from copy import copy
from typing import Any

from evidence.items import ItemsEntered
from evidence.journal import GroupEnded, GroupStarted
from orchestrator.engine import checks
from orchestrator.engine.branch import Branch, current_branch, item_identity, shown_key
from orchestrator.engine.errors import CallFailed, GroupFailed, Halted, Outcome, WorkflowError
from orchestrator.engine.item_arguments import items_given_to
from orchestrator.engine.item_endings import ItemAccount, current_item
from orchestrator.engine.session import Session
from orchestrator.engine.tracebacks import describe, user_traceback
from orchestrator.engine.values import returned_failure

_STARTED_AT_ONCE = 64


class Group:
    def __init__(
        self,
        session: Session,
        kind: str,
        members: list[Any],
        *,
        on_failure: str,
        keys: Iterable[str | int] | None = None,
        concurrency: int | None = None,
        title: str | None = None,
    ) -> None:
        if on_failure not in ("raise", "collect"):
            raise WorkflowError(f'on_failure must be "raise" or "collect", not {on_failure!r}.')
        self._session = session
        self._kind = kind
        self._members = members
        self._keys = None if keys is None else checks.keys(keys, len(members))
        self._width = None if concurrency is None else asyncio.Semaphore(checks.count("concurrency", concurrency))
        self._title = kind if title is None else checks.text("title", title)
        self._collect = on_failure == "collect"
        self._outcomes: list[Any] = [None] * len(members)
        self._first_error: tuple[int, BaseException | None] | None = None
        self._repeats: Counter[str] = Counter()
        self._started = 0
        self._items = self._rows = self._find_items()
        # A group inside an item's branch is part of that item's work, whatever its members are.
        self._ends_items = current_item.get() is None
        if self._ends_items and kind == "parallel" and all(item is None for item in self._items):
            self._rows = items_given_to(members, session.items)  # for export alone: they name no branch
        elif self._ends_items:
            session.items.named.update(self._items)

    def _find_items(self) -> list[int | None]:
        """For each member, its index among the caller's items, if it is one of them."""
        items = self._session.items
        found: list[int | None] = items.find(self._members) if self._kind == "pipeline" else [None] * len(self._members)
        if self._keys is not None and all(item is None for item in found):
            return items.find_by_keys(self._keys)
        return found

    async def run(self, work: Callable[[Any], Awaitable[Any]]) -> list[Any]:
        session, size = self._session, len(self._members)
        parent = session.occupy_branch()
        session.recorder.journal(GroupStarted(time.time(), self._title, size, parent.keys))
        if self._ends_items and (entered := [item for item in self._rows if item is not None]):
            session.items.record(ItemsEntered(entered))
        session.tally.unstarted_branches += size
        try:
            await self._run_branches(parent, work)
        finally:
            parent.busy = False
            session.tally.unstarted_branches -= size - self._started
        if any(outcome is None for outcome in self._outcomes):
            raise Halted
        failed = sum(not outcome.ok for outcome in self._outcomes)
        session.recorder.journal(GroupEnded(time.time(), self._title, size - failed, failed, parent.keys))
        if self._collect:
            return self._outcomes
        if self._first_error:
            raise GroupFailed(self._title, self._outcomes, self._first_error[1])
        return [outcome.value for outcome in self._outcomes]

    async def _run_branches(self, parent: Branch, work: Callable[[Any], Awaitable[Any]]) -> None:
        session = self._session
        origin = copy(parent)
        session.gate.groups_nest |= bool(parent.keys)
        if session.moves:
            paths = (self._fork(origin, index).path for index in range(len(self._members)))
            # An index says nothing about what its branch now does.
            session.moves.expect(path for index, path in enumerate(paths) if not path.endswith(f"/i{index}"))
            self._repeats.clear()
        async with asyncio.TaskGroup() as tasks:
            for index in range(len(self._members)):
                if self._width:
                    await self._width.acquire()
                if index == _STARTED_AT_ONCE:
                    await asyncio.sleep(0)  # the first branches show whether groups nest
                if index and index % _STARTED_AT_ONCE == 0:
                    await session.gate.admit_branches(_STARTED_AT_ONCE)
                if session.halting.halt:
                    break
                self._started += 1
                session.tally.unstarted_branches -= 1
                tasks.create_task(self._run_branch(index, self._fork(origin, index), parent, work))

    def _key(self, index: int) -> str | int | None:
        if self._keys is not None:
            return self._keys[index]
        item = self._items[index]
        return None if item is None else self._session.items.key(item)

    def _fork(self, origin: Branch, index: int) -> Branch:
        key = self._key(index)
        if key is not None:
            identity = f"k{item_identity(str(key))}"
            self._repeats[identity] += 1  # keys= are unique, but a list may hold one keyed row twice
            repeat = self._repeats[identity]
            return origin.fork(identity if repeat == 1 else f"{identity}.{repeat}", shown_key(str(key)))
        member, item, files = self._members[index], self._items[index], self._session.items.stored.digests
        content = item_identity(member) if self._kind == "pipeline" else None
        if content is None:
            return origin.fork(f"i{index}", str(index))
        shown = shown_key(str(member)) if isinstance(member, str | int) else str(index)
        if files and item is not None:
            content, shown = f"{content}f{files[item]}", shown_key(self._session.items.stored.values[item])
        self._repeats[content] += 1
        return origin.fork(f"c{content}.{self._repeats[content]}", shown)

    async def _run_branch(
        self, index: int, branch: Branch, parent: Branch, work: Callable[[Any], Awaitable[Any]]
    ) -> None:
        current_branch.set(branch)
        history_at_fork = branch.history
        key = given if (given := self._key(index)) is not None else index
        account = None
        if self._ends_items and (item := self._rows[index]) is not None:
            current_item.set(account := ItemAccount(item))
        try:
            value = await work(self._members[index])
        except Halted:
            pass
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and _being_cancelled():
                raise
            self._fail(index, branch, self._outcome_of(key, error, branch), error)
        else:
            if message := returned_failure(value, of_workflow=False):
                self._fail(index, branch, Outcome(key, False, value, "returned-failure", message), None)
            else:
                self._outcomes[index] = Outcome(key, True, value)
        finally:
            parent.join(branch, history_at_fork)
            if account and (ending := account.ending(self._outcomes[index], self._session.brief.redactor)):
                self._session.items.record(ending)
            if self._width:
                self._width.release()

    def _outcome_of(self, key: str | int, error: BaseException, branch: Branch) -> Outcome[Any]:
        if isinstance(error, CallFailed):
            return Outcome(key, False, None, error.cause, error.message)
        if isinstance(error, GroupFailed):
            return Outcome(key, False, None, error.cause, str(error))
        self._session.voice.say("error", user_traceback(error), branch.keys)
        return Outcome(key, False, None, "workflow-error", self._session.brief.redactor.text(describe(error)))

    def _fail(self, index: int, branch: Branch, outcome: Outcome[Any], error: BaseException | None) -> None:
        self._session.branch_failed(branch)
        self._outcomes[index] = outcome
        if self._first_error is None or index < self._first_error[0]:
            self._first_error = index, error


def _being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def run_branch(branch: Any) -> Any:
    value = branch() if callable(branch) else branch
    return await value if inspect.isawaitable(value) else value


async def run_stages(stages: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for stage in stages:
        value = stage(value)
        if inspect.isawaitable(value):
            value = await value
        if returned_failure(value, of_workflow=False):
            break
    return value
