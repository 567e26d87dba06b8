"""Branches, and how the calls in them are identified across runs.

The digests here are stored. A change to any of them makes every stored run pay again.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import msgspec

from evidence.records import Call, Causes
from evidence.work import AgentWork, Model, Work
from orchestrator.engine.values import to_json

_SHOWN_KEY_CHARACTERS = 60
_HISTORY_MODULUS = 2**128


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def model_digest(model: Model) -> str:
    """Its price, its key and its limits don't change what a model is."""
    more = [part for part in (model.effort, model.command) if part]
    return digest(msgspec.json.encode((model.api, model.name, model.base_url, *more)))[:12]


def request_digest(label: str, work: Work, model: str | None) -> str:
    if not isinstance(work, AgentWork):
        return digest(msgspec.json.encode((label, work)))
    parts = {
        "schema": work.schema,
        "fallback": work.fallback,
        "tools": work.tools != "none" and work.tools,
        "mcp": [(server.name, server.command, server.url) for server in work.mcp],
        "persona": work.persona,
        "effort": work.effort,
        "writes": work.writes,
        "ask": work.ask,
        "worktree": work.worktree,
    }
    # Only what is set counts, so that a new option changes no stored digest.
    more = sorted((name, part) for name, part in parts.items() if part)
    return digest(to_json((label, model, work.prompt, work.choice, *more), canonical=bool(more)))


def item_identity(item: Any) -> str | None:
    """None for an object with no stable content."""
    try:
        return digest(to_json(item, canonical=True))
    except (TypeError, ValueError, RecursionError):
        return None


def shown_key(key: str) -> str:
    """Short enough for every record to carry, and still unique."""
    if len(key) <= _SHOWN_KEY_CHARACTERS:
        return key
    return f"{key[: _SHOWN_KEY_CHARACTERS - 7]}~{digest(key.encode(errors='replace'))[:6]}"


@dataclass(slots=True)
class Branch:
    identity: str = ""
    keys: tuple[str, ...] = ()
    # The set of executions that came before this point, as a sum of their hashes: the order of siblings is lost.
    history: int = 0
    phase: str | None = None
    busy: bool = False
    blocked_by: Call | None = None  # an unconfirmed call in its history
    last_nonzero_exit: str | None = None  # the execution, if that was this branch's last call
    parked: bool = False  # it waits for the operator, so not even its `finally` blocks may start a call
    within: str = ""  # in a saved child, the path of the branch that invoked it

    @property
    def path(self) -> str:
        return self.within + self.identity

    def fork(self, identity: str, key: str) -> "Branch":
        identity, keys = f"{self.identity}/{identity}", (*self.keys, key)
        return Branch(identity, keys, self.history, self.phase, False, self.blocked_by, within=self.within)

    def join(self, branch: "Branch", history_at_fork: int) -> None:
        self.history = (self.history + branch.history - history_at_fork) % _HISTORY_MODULUS
        self.blocked_by = self.blocked_by or branch.blocked_by
        self.parked = self.parked or branch.parked

    def fold(self, execution: str) -> None:
        hashed = int.from_bytes(blake2b(execution.encode(), digest_size=16).digest())
        self.history = (self.history + hashed) % _HISTORY_MODULUS


current_branch: ContextVar[Branch] = ContextVar("current_branch")


class Occurrences:
    """Tells apart things that a branch does more than once.

    It counts across groups, so a group needs no identity of its own, and adding one moves no other's calls.
    """

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}  # a digest takes half the room as a number

    def next(self, branch: Branch, what: str) -> str:
        first = digest(f"{branch.identity}\n{what}".encode())
        count = self._counts.get(key := int(first, 16), 0)
        self._counts[key] = count + 1
        return digest(f"{first}#{count}".encode()) if count else first

    def identify(
        self, branch: Branch, label: str, work: Work, model: tuple[str, str] | None, *, sees: bool, idempotent: bool
    ) -> Call:
        request = request_digest(label, work, model[1] if model else None)
        causes = None
        if sees:
            history = f"{branch.history:x}"
            point = digest(f"{branch.identity}\n{history}".encode())
            causes = Causes(request, history, point, idempotent, "" if idempotent else branch.path)
        identity, place = self.next(branch, f"request {request}"), self.next(branch, f"label {label}")
        return Call(identity, place, label, branch.keys, causes, model)
