"""What is to be run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evidence.documents import Caps
from evidence.lineage import Past
from evidence.records import Invalidated, Limits
from evidence.redaction import Redactor
from orchestrator.engine.gate import Gate
from orchestrator.engine.items import Items
from orchestrator.engine.replay import Replay
from orchestrator.engine.session import Session, Stage
from orchestrator.engine.spec import DEFAULT_LIMITS, Resolver
from orchestrator.engine.workflow import Workflow


@dataclass
class Brief:
    workflow: Workflow
    resolver: Resolver
    input: str | None = None
    items: Items = field(default_factory=Items)
    concurrency: int = 32
    past: Past = field(default_factory=Past)
    keep: Sequence[str] = ()
    fresh: Sequence[Invalidated] = ()
    edited: bool = False
    key_variables: tuple[str, ...] = ()
    redactor: Redactor = field(default_factory=Redactor)
    caps: Caps = field(default_factory=Caps)
    limits: Limits = field(default_factory=lambda: DEFAULT_LIMITS)

    def replay(self) -> Replay:
        return Replay(self.past, keep=set(self.keep), fresh=self.fresh, edited=self.edited)

    def session(self, stage: Stage, replay: Replay, gate: Gate, root: Path, run_id: str | None) -> Session:
        """With no `run_id`, for a dry run."""
        return Session(
            stage,
            replay,
            gate,
            items=self.items,
            resolver=self.resolver,
            redactor=self.redactor,
            root=root,
            lineage=self.past.runs[0].id if self.past.runs else run_id or "",
            limits=self.limits,
            default_tools=self.workflow.tools,
            keep=frozenset(self.keep),
            resumed=bool(self.past.runs),
            rehearsing=run_id is None,
        )
