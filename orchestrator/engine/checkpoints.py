"""What a saved child's value rests on, and so whether a later run in its workspace may take it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evidence.children import Checkpoint
from evidence.errors import Refused
from evidence.records import Call, CallOutcome
from orchestrator.engine.branch import digest
from orchestrator.engine.reuse import are_there

if TYPE_CHECKING:
    from orchestrator.engine.session import Session


@dataclass
class Basis:
    """Of one workflow, with the saved children below it. The sets are as in Checkpoint."""

    invoked: set[tuple[str, str, str]] = field(default_factory=set)
    prompts: set[tuple[str, str, str]] = field(default_factory=set)
    personas: set[tuple[str, str]] = field(default_factory=set)
    delivered: set[str] = field(default_factory=set)
    looked: bool = False  # at the world, which no digest covers
    had_effect: bool = False  # of its own, and one that must not be repeated

    @property
    def lasts(self) -> bool:
        """What only looked is safe to do again, and may then see something else."""
        return self.had_effect or not self.looked

    def note(self, call: Call, outcome: CallOutcome) -> None:
        """For a call that can see the world."""
        self.looked = True
        self.had_effect |= outcome.effect and not call.idempotent
        if not outcome.cause:
            self.delivered.update(outcome.files or ())

    def include(self, child: "Basis | Checkpoint") -> None:
        self.invoked.update(child.invoked)
        self.prompts.update(child.prompts)
        self.personas.update(child.personas)
        self.delivered.update(child.delivered)
        self.looked |= isinstance(child, Basis) and not child.lasts

    def checkpoint(self, run_id: str, lineage: str, value: Any) -> Checkpoint:
        sources = sorted(self.prompts), sorted(self.personas)
        return Checkpoint(run_id, lineage, value, sorted(self.invoked), sorted(self.delivered), *sources)


def stands(session: "Session", checkpoint: Checkpoint) -> bool:
    if checkpoint.lineage == session.lineage or not are_there(session.root, checkpoint.delivered):
        return False
    library, root = session.brief.library, session.root
    try:
        return (
            all(library.load(target, root / folder).digest == was for target, folder, was in checkpoint.invoked)
            and all(
                digest(library.read_prompt(path, root / folder)[1].encode()) == was
                for path, folder, was in checkpoint.prompts
            )
            and all(
                digest(session.brief.resolver.persona(name).text.encode()) == was for name, was in checkpoint.personas
            )
        )
    except Refused:
        return False
