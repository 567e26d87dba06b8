"""launch.json and result.json, each written once."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from evidence.errors import Damaged, Refused
from evidence.files import write_whole
from evidence.records import Spend
from evidence.shapes import Time
from evidence.versions import own_version
from evidence.work import Limits

FORMAT = 1

Status = Literal["completed", "failed", "cancelled", "awaiting_operator"]
T = TypeVar("T")


class Predecessor(Struct):
    """The run that this one resumed, as it stood at the takeover. What it wrote later doesn't count."""

    run_id: str
    requests_length: int
    replay_length: int
    ended: bool


class Caps(Struct, omit_defaults=True):
    """What a lineage may spend, all its runs together."""

    max_cost: float | None = None
    max_tokens: int | None = None
    max_agents: int | None = None
    max_runtime: float | None = None
    max_failures: int | None = None
    soft_max_cost: float | None = None
    soft_max_tokens: int | None = None

    @property
    def hard(self) -> bool:
        """Each model request must be reserved."""
        return self.max_cost is not None or self.max_tokens is not None


class Options(Struct):
    """The options that a resume restores."""

    model: str | None = None
    concurrency: int | None = None
    workers: int | None = None
    caps: Caps = msgspec.field(default_factory=Caps)
    limits: Limits = msgspec.field(default_factory=Limits)
    operator: bool | None = None
    model_variable: str | None = None  # $FANFOLD_MODEL, which `model` beats


class Sample(Struct):
    """The workflow got only the first `items` of the `total`."""

    items: int
    total: int


class Artifact(Struct, frozen=True):
    """A reference to a published document. It is the same in every run of its lineage."""

    run_id: str  # the lineage's first run
    name: str
    sha256: str


class Question(Struct):
    id: str
    name: str  # who asks, as LABEL:KEY
    prompt: str
    options: tuple[str, ...]
    artifacts: list[Artifact]
    asked_at: float


class Answer(Struct):
    text: str | None  # None if the question was declined
    by: str
    at: float


class Launch(Struct, kw_only=True):
    format: int = FORMAT
    version: str = msgspec.field(default_factory=own_version)  # of Fanfold
    run_id: str
    attempt: int  # 0 for a lineage's first run
    started_at: Time
    workflow: str
    target: str  # a catalog name, or a path: relative to the project if it lies inside
    sources: dict[str, str]  # SHA-256 of the workflow's file and of each helper that it imported
    input: str | None
    items_sha256: str
    options: Options
    model: str | None  # the default model's name
    models: dict[str, str]  # a digest of what each name meant; "" is the default model
    place: str
    workspace: str
    owner: Annotated[str, Meta(pattern="workflow-state/")]  # the lease's heartbeat file, relative to the project
    predecessor: Predecessor | None = None
    sample: Sample | None = None
    keep: list[str] = []  # labels given to --keep
    answers: dict[str, Answer] = {}  # a continuation's, by question
    parent: str | None = None  # for a saved child, the run that invoked it
    key: str | None = None


class Failure(Struct):
    stage: str
    cause: str
    message: str
    evidence: str
    next: str
    traceback: str | None = None


class Divergence(Struct):
    call: str
    name: str
    reason: str


class ReplayCounts(Struct):
    replayed_calls: int = 0
    fresh_calls: int = 0
    kept_calls: int = 0
    diverged_at: Divergence | None = None


class Result(Struct, kw_only=True):
    format: int = FORMAT
    run_id: str
    status: Status
    result: Any
    error: str | None
    failure: Failure | None
    failed_calls: int
    usage: Spend
    budget: dict[str, float | None]
    replay: ReplayCounts
    started_at: Time
    ended_at: Time
    sample: Sample | None = None
    questions: list[Question] = []
    artifacts: list[Artifact] = []
    primary_artifact: Artifact | None = None
    log_lengths: dict[str, int] = {}  # how many bytes of each were synced when the run ended


class _Versioned(Struct):
    format: int = FORMAT


def write_document(path: Path, document: object, *, exclusive: bool = False) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n", exclusive=exclusive)


def read_document(path: Path, shape: type[T]) -> T:
    try:
        data = path.read_bytes()
        found = msgspec.json.decode(data, type=_Versioned).format
        if found > FORMAT:
            raise Refused(
                "newer-format",
                f"{path} is in format {found}, and this Fanfold reads formats up to {FORMAT}. Upgrade Fanfold.",
            )
        return msgspec.json.decode(data, type=shape)
    except OSError as error:
        raise Damaged(path, error.strerror or str(error)) from None
    except ValueError as error:
        raise Damaged(path, str(error)) from None
