"""The workflow that a branch belongs to: the run's own, or a saved child."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from evidence.documents import Artifact
from evidence.journal import JournalRecord
from evidence.run_folder import RunFolder
from orchestrator.engine.checkpoints import Basis
from orchestrator.engine.items import Items
from orchestrator.engine.workflow import Loaded


@dataclass
class Scope:
    loaded: Loaded
    items: Items
    run: RunFolder | None  # None in a dry run
    parent: "Scope | None" = None
    identity: str = ""  # of its first branch
    journal: Callable[[JournalRecord], None] | None = None  # a child's own
    basis: Basis = field(default_factory=Basis)
    child_keys: set[str] = field(default_factory=set)
    artifacts: list[Artifact] = field(default_factory=list)
    primary: Artifact | None = None

    @property
    def chain(self) -> list["Scope"]:
        """Outermost first."""
        return [*self.parent.chain, self] if self.parent else [self]


current_scope: ContextVar[Scope] = ContextVar("current_scope")
