"""What a call asks a worker to do, with every name resolved."""

from typing import Any, Literal

from evidence.shapes import Line, Shape

Tools = Literal["none", "read", "write", "all"]

Effort = Literal["off", "minimal", "low", "medium", "high", "xhigh"]

# Back ends that are programs, and not a model's API.
CODING_AGENTS = ("pi", "codex", "claude-code")

PROGRAMS = (*CODING_AGENTS, "command")


class Price(Shape, forbid_unknown_fields=True):
    """USD per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class RateLimits(Shape, forbid_unknown_fields=True):
    concurrency: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None


class Model(Shape):
    api: str
    name: str
    base_url: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    max_output_tokens: int | None = None
    limits: RateLimits | None = None
    effort: Effort | None = None
    command: tuple[str, ...] = ()  # how to start a back end that is a program
    read_only: bool = False  # the user's word that a `command` back end changes nothing


class McpServer(Shape):
    name: str
    command: tuple[str, ...] = ()
    url: str | None = None
    env: tuple[str, ...] = ()  # names of variables that its process gets although they hold keys
    api_key_env: str | None = None  # sent to `url` as a bearer token
    read_only: bool = False


class AgentWork(Line, tag="agent"):
    prompt: str
    model: Model
    choice: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    checked_by_run: bool = False  # the workflow's own type has the last word on an answer
    fallback: tuple[Any] | None = None
    tools: Tools = "none"
    mcp: tuple[McpServer, ...] = ()
    persona: str | None = None  # its system prompt
    effort: Effort | None = None
    writes: tuple[str, ...] = ()
    worktree: str | None = None  # relative to the project
    ask: bool = False
    unassigned_role: str | None = None  # the default model stands in for this role

    @property
    def needs_process(self) -> bool:
        return self.model.api in PROGRAMS


class CommandWork(Line, tag="command"):
    argv: tuple[str, ...]
    stdin: str | None = None
    worktree: str | None = None

    @property
    def needs_process(self) -> bool:
        return True


Work = AgentWork | CommandWork


class Limits(Shape):
    timeout: float | None = None
    max_turns: int | None = None
    max_tool_calls: int | None = None
    retries: int | None = None
    stall_seconds: float | None = None
