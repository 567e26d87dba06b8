"""What is to be run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evidence.documents import Answer, Caps
from evidence.lineage import Past
from evidence.project import Project
from evidence.records import Invalidated
from evidence.redaction import Redactor
from evidence.work import Limits
from orchestrator.engine.items import Items
from orchestrator.engine.replay import Replay
from orchestrator.engine.spec import DEFAULT_LIMITS, Library, Resolver
from orchestrator.engine.workflow import Loaded


@dataclass
class Brief:
    loaded: Loaded
    resolver: Resolver
    library: Library
    project: Project
    workspace: str
    arguments: tuple[Any, ...] = ()
    items: Items = field(default_factory=Items)
    concurrency: int = 32
    past: Past = field(default_factory=Past)
    keep: Sequence[str] = ()
    fresh: Sequence[Invalidated] = ()
    edition: str | None = None  # a digest of the source, the items and the input, if an earlier run's differ
    key_variables: tuple[str, ...] = ()
    redactor: Redactor = field(default_factory=Redactor)
    caps: Caps = field(default_factory=Caps)
    limits: Limits = field(default_factory=lambda: DEFAULT_LIMITS)
    models: dict[str, str] = field(default_factory=dict)  # as in Launch
    announced: tuple[str, ...] = ()  # notices that the run's opening gives
    unattended: bool = False  # a server's resume, which nobody asked for
    has_operator: bool = False
    answers: dict[str, Answer] = field(default_factory=dict)  # the lineage's, by question

    def replay(self) -> Replay:
        return Replay(self.past, keep=set(self.keep), fresh=self.fresh, edition=self.edition)
