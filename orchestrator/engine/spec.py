"""A call as the workflow asked for it, with every name resolved."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from evidence.work import AgentWork, Limits, McpServer, Model, Work
from orchestrator.engine.verdicts import Profile, Verdict

if TYPE_CHECKING:
    from orchestrator.engine.workflow import Loaded

ECHO_NOTICE = "The echo model answers with its prompt: this is a rehearsal."
DEFAULT_QUEUE = "default"
DEFAULT_LIMITS = Limits(max_turns=200, retries=4, stall_seconds=1800.0)


@dataclass(slots=True)
class CallSpec:
    label: str
    work: Work
    limits: Limits
    title: str | None = None
    model: tuple[str, str] | None = None  # as in Call
    sees: bool = False  # its answer may depend on the world, and not only on its request
    idempotent: bool = False
    queue: str = DEFAULT_QUEUE
    check: Callable[[Any], str | None] | None = None  # what is wrong with a typed answer
    prepare: Callable[[], Awaitable[None]] | None = None  # before it runs, but not before it is reused
    lost_runs: frozenset[str] = frozenset()  # as in Worktree


@dataclass(frozen=True)
class Persona:
    prompt: str
    model: str | None = None  # a model's name, or a role's

    @property
    def text(self) -> str:
        """All that an edit of its file can change."""
        return f"{self.model}\n{self.prompt}"


class Library(Protocol):
    """The files that a workflow names. Each method raises Refused."""

    def load(self, target: Any, beside: Path) -> "Loaded": ...

    def read_prompt(self, name: str, beside: Path) -> tuple[Path, str]:
        """Where it was found, and its text."""

    def check_source(self, path: Path, profile: Profile | None) -> Verdict: ...


class Resolver(Protocol):
    """The settings, as the engine needs them. Each method raises Refused for a name that it doesn't know."""

    def resolve(self, name: str | None) -> tuple[Model, tuple[str, str]]:
        """None is the default model, and "role:NAME" a role's. With the model come its name and its digest."""

    def is_assigned(self, role: str) -> bool: ...

    def persona(self, name: str) -> Persona: ...

    def mcp_server(self, name: str) -> McpServer: ...

    def check(self, work: AgentWork) -> None:
        """Refuses what a back end can't do, or can't do within the run's caps."""

    def cost(self, name: str, input_tokens: int, output_tokens: int) -> float | None: ...
