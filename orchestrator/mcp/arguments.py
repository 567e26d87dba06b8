"""Each tool's arguments. A class's docstring is its tool's description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Wait = Annotated[float, Field(ge=0, le=600, description="Seconds to wait for the run to end.")]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class List(Arguments):
    """List the workflows of the project, the user and the package. Nothing is executed."""

    query: str = ""


class Check(Arguments):
    """Find a workflow's mistakes without executing it. Gives the verdict, diagnostics and the file's SHA-256."""

    target: str = Field(description="A .py path, relative to the project, or a name.")
    profile: Literal["standard", "orchestration-only", "dataflow"] | None = None


class Budgeted(Arguments):
    max_cost: float | None = Field(None, description="USD, for the run and its resumes together.")
    max_tokens: int | None = None
    max_agents: int | None = None
    max_runtime: float | None = Field(None, description="Seconds.")
    max_failures: int | None = None


class Run(Budgeted):
    """Start a workflow, or resume a run. It spends money, and goes on after this client has gone."""

    target: str | None = Field(None, description="A .py path, relative to the project, or a name.")
    input: str | None = Field(None, description="For a workflow that takes text.")
    input_json: Any = Field(None, description="For a workflow with a typed input: the value itself.")
    items: list[Any] | str | None = Field(None, description="The items, or the path of a file of them.")
    glob: str | None = Field(None, description="Files as items.")
    key: str | None = Field(None, description="The column that names each row.")
    sample: int | None = Field(None, description="Run only the first so many items.")
    all: bool = Field(False, description="With resume: do the rest of a sample.")
    resume: str | None = Field(None, description="A run's id. Its answers are reused.")
    fresh: list[str] = Field([], description="With resume: labels whose calls run again.")
    keep: list[str] = Field([], description="With resume: labels whose answers stand although something changed.")
    model: str | None = None
    concurrency: int | None = None
    workers: int | None = None
    run_name: str | None = Field(None, description="A named workspace.")
    workspace_dir: str | None = None
    expect_sha256: str | None = Field(None, description="Run only the bytes that `check` saw.")
    soft_max_cost: float | None = None
    soft_max_tokens: int | None = None
    timeout: float | None = Field(None, description="Seconds for each call.")
    max_turns: int | None = None
    max_tool_calls: int | None = None
    retries: int | None = None
    wait: Wait = 0


class OfRun(Arguments):
    run: str = Field(description='A run\'s id, a unique suffix of one, or "last".')


class Status(OfRun):
    """How a run stands: its calls, spend, failures by cause, and any question that waits for a person."""


class Result(OfRun):
    """A run's result. A long one is cut, and the reply names the file that has it whole."""

    wait: Wait = 0
    offset: int = Field(0, ge=0, description="The character to start from.")


class Stop(OfRun):
    """Stop a run. Its answers so far are kept for a resume."""


class Continue(OfRun):
    """Pass on a person's answers to a run's questions. Never answer in their place. With none, lists the questions."""

    answers: dict[str, str | None] = Field({}, description="By question id. Null declines.")
    wait: Wait = 0


class Fusion(Budgeted):
    """Ask several models one question, each apart, and have a judge make one answer of theirs. It spends money."""

    question: str
    members: list[str] = Field(min_length=2, description="Models' names.")
    judge: str
    quorum: int | None = Field(None, description="How many members must answer. Default: all.")
    context: str | None = None
    wait: Wait = 50
