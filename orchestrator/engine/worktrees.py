"""A worktree as a workflow sees it. What it reports is recorded, so that a resume sees what the first run saw."""

import asyncio
import re
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from evidence.work import CommandWork, Limits
from orchestrator.engine import checks
from orchestrator.engine.branch import current_branch, digest
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.git import Checkout, locate
from orchestrator.engine.session import Session
from orchestrator.engine.spec import CallSpec

_OUTPUT_SHOWN = 2000


class SetupFailed(WorkflowError):
    pass


class Worktree:
    """A checkout of its own, on a branch of its own."""

    def __init__(self, session: Session, name: str, base: str, prefix: str, setup: tuple[str, ...] | None) -> None:
        folder = Path(".fanfold", "worktrees", session.lineage, name)
        self.address = str(folder / prefix)  # as calls name it
        self.branch = f"fanfold/{session.lineage}/{name}"
        self.base = base
        self.lost_runs: frozenset[str] = frozenset()  # it was deleted after these had worked in it
        self._session = session
        self._name = name
        self._setup = setup
        self._checkout = Checkout(session.root, session.root / folder, prefix, self.branch, base)
        self._lock = asyncio.Lock()
        self._put_off = False  # an earlier run removed it, and this one has had no need of it

    @property
    def path(self) -> Path:
        """Relative to the project."""
        self.bring_back()
        return Path(self.address)

    def bring_back(self) -> None:
        """For whoever looks at its files from here. It blocks, but only the first time."""
        if self._put_off:
            self._put_off = False
            self._checkout.ensure()

    @classmethod
    async def open(cls, session: Session, label: str, ref: str, setup: tuple[str, ...] | None) -> "Worktree":
        identity = session.next_identity(f"worktree {label}\n{ref}")
        is_new = not session.has_drawn(identity)
        base, prefix = await session.draw_slowly(identity, partial(asyncio.to_thread, locate, session.root, ref))
        words = re.findall(r"[A-Za-z0-9]+", " ".join((label[:24], *session.branch().keys[-1:])))
        worktree = cls(session, "-".join([*words, identity[:10]])[-80:].lstrip("-"), base, prefix, setup)
        checkout = worktree._checkout
        was_deleted = checkout.was_deleted()
        worktree.lost_runs = frozenset(
            [run.id for run in session.brief.past.runs] if was_deleted else checkout.lost_runs()
        )
        if session.is_dry:
            return worktree
        session.tidy_at_end.append(worktree.remove)
        if was_deleted:
            checkout.note_lost_runs(worktree.lost_runs)
            session.voice.notice(f"The worktree {worktree.address} was deleted. What was not committed is lost.")
        if is_new:
            await worktree.prepare()
        worktree._put_off = not worktree._checkout.folder.exists()
        return worktree

    async def diff(self) -> str:
        """Everything that differs from the base, committed or not, new files included."""
        text: str = await self._recorded("diff", lambda checkout: self._session.brief.redactor.text(checkout.diff()))
        return text

    async def commit(self, message: str = "Work by Fanfold") -> str:
        """Commits every change, and returns the branch's newest commit: `base`, if nothing has changed."""
        text = checks.text("A commit's message", message, may_be_blank=False)
        commit: str = await self._recorded("commit", lambda checkout: checkout.commit(text))
        return commit

    async def merge(self, commit: str, message: str) -> bool:
        """Takes another worktree's changes as one commit. False, with nothing changed, if they conflict."""
        arguments = checks.text("commit", commit), checks.text("A commit's message", message, may_be_blank=False)
        merged: bool = await self._recorded(f"merge {commit}", lambda checkout: checkout.merge(*arguments))
        return merged

    async def leave_out_untracked(self) -> None:
        """Files that git doesn't track as of now are litter: never committed, and no reason to keep the worktree."""
        await self._recorded("leave out", Checkout.leave_out_untracked)

    async def remove(self) -> bool:
        """Removes the folder, unless something in it would be lost. A branch with commits stays."""
        if self._session.is_dry:
            return True
        async with self._lock:
            self._put_off = False
            return await asyncio.to_thread(self._checkout.remove)

    async def prepare(self) -> None:
        """Before a call runs in it. A worktree that was removed is made again, and so is its set-up."""
        async with self._lock:
            await self._ensure()
            mark = digest(repr(self._setup).encode())
            if self._setup and not self._checkout.is_set_up(mark):
                await self._set_up(self._setup)
                await asyncio.to_thread(self._checkout.leave_out_untracked)
                self._checkout.note(f"set-up-{mark}")

    async def _set_up(self, argv: tuple[str, ...]) -> None:
        """In a branch that is new each time and never joins: it is not reused, and is in no call's history."""
        session, parent = self._session, self._session.branch()
        aside = parent.fork(secrets.token_hex(8), "")
        aside.keys = parent.keys
        limits = Limits(session.brief.limits.timeout)
        spec = CallSpec("set-up", CommandWork(argv, None, self.address), limits, sees=True, idempotent=True)
        token = current_branch.set(aside)
        try:
            ended = await session.call(spec)
        finally:
            current_branch.reset(token)
        if ended["exit_code"]:
            output = f"{ended['stdout']}{ended['stderr']}"[-_OUTPUT_SHOWN:].strip()
            raise SetupFailed(f"The worktree's set-up command exited with {ended['exit_code']}. {output}".strip())

    async def _recorded(self, what: str, action: Callable[[Checkout], Any]) -> Any:
        session = self._session
        identity = session.next_identity(f"{self._name} {what} after {session.branch().history:x}")
        return await session.draw_slowly(identity, partial(self._do, action), changes=True)

    async def _do(self, action: Callable[[Checkout], Any]) -> Any:
        async with self._lock:
            await self._ensure()
            return await asyncio.to_thread(action, self._checkout)

    async def _ensure(self) -> None:
        await asyncio.to_thread(self._checkout.ensure)
        self._put_off = False
