"""The lines of a run's logs."""

from typing import Any, Literal

from evidence.shapes import Line, Shape
from evidence.work import Limits, Work

Cause = Literal[
    "provider-error",
    "provider-rejected",
    "model-unavailable",
    "empty-answer",
    "refused-answer",
    "cut-off-answer",
    "invalid-answer",
    "missing-file",
    "turn-limit",
    "tool-call-limit",
    "tool-unavailable",
    "command-not-started",
    "timeout",
    "stalled",
    "cancelled",
    "revoked",
    "worker-lost",
    "unconfirmed",
    "no-operator",
    "internal-error",
]


class Usage(Shape, omit_defaults=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # None when any part of it is unknown

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, cost)


class Spend(Shape, omit_defaults=False):
    """The usage of many executions. `cost` adds up what is known, and is None when nothing is."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    unknown_cost_calls: int = 0

    def add(self, usage: Usage | None) -> None:
        if usage is None:
            return
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.unknown_cost_calls += usage.cost is None
        known = (self.cost or 0.0) + (usage.cost or 0.0)
        self.cost = known if known or not self.unknown_cost_calls else None


class Causes(Shape):
    """What a call that can see the world depends on, besides its own request."""

    request: str  # digest of the request alone
    history: str  # digest of the executions that came before it
    point: str  # digest of its branch and that history
    idempotent: bool = False
    branch: str = ""  # its branch's path, by which an effect is followed if an edit moves it


class Call(Shape):
    """How a call is known, in every run of a lineage."""

    id: str  # digest of its branch, request and occurrence
    place: str  # digest of its branch, label and occurrence: the same after the request is edited
    label: str
    keys: tuple[str, ...] = ()  # its branch and that branch's ancestors, outermost first
    causes: Causes | None = None
    model: tuple[str, str] | None = None  # the model as the workflow named it, and a digest of what that meant

    @property
    def is_agent(self) -> bool:
        return self.model is not None

    @property
    def idempotent(self) -> bool:
        return self.causes is not None and self.causes.idempotent

    @property
    def name(self) -> str:
        return call_name(self.label, self.keys)


def call_name(label: str, keys: tuple[str, ...]) -> str:
    return f"{label}:{'/'.join(keys)}" if keys else label


class Conversation(Shape):
    """Where an agent stopped, between two steps. The call's next execution goes on from there."""

    state: str  # the back end's own
    note: str  # what to tell the model, if it is our turn to speak
    effect: bool = False  # it had changed something by then


class CallOutcome(Shape):
    value: Any = None
    cause: Cause | None = None
    message: str = ""
    usage: Usage | None = None
    model: str | None = None  # as the provider named it in its answer
    effect: bool = False  # it may have changed something
    assumed: Usage | None = None  # the most that requests of unknown usage can have used, under a cap
    fallback: bool = False  # the value is the call's fallback, and not the model's
    files: dict[str, str] | None = None  # SHA-256 of each file that it had to deliver, by path in the project
    conversation: Conversation | None = None


# requests.ndjson: written by the orchestrator, one line for each execution.


class RequestHead(Shape):
    """A request without its bulk, for readers that need no prompt."""

    execution: str
    call: Call


class Request(RequestHead):
    work: Work
    limits: Limits
    key_variables: tuple[str, ...] = ()  # environment variables that the settings say hold keys
    # The most input tokens that its first model request may have without asking. None if nothing limits it.
    allowance: int | None = None
    continues: Conversation | None = None
    capped: bool = False  # it counts against a cap once it has started


class Reference(Shape, array_like=True):
    """All that travels through the broker."""

    execution: str
    run: str  # the run's folder, relative to the project
    offset: int
    length: int


# workers/<worker id>.ndjson: each written by its worker.


class Started(Line, tag="started"):
    execution: str
    at: float


class NotRun(Line, tag="not_run"):
    """Takes a start mark back: the claim failed, or no permit came. Nothing was changed."""

    execution: str


class Trouble(Shape):
    """A provider's error that may pass."""

    kind: Literal["rate-limit", "quota", "unreachable", "unavailable", "error"]
    message: str
    retry_after: float | None = None


class Turn(Line, tag="turn"):
    """May the next model request go?"""

    input_tokens: int  # the most that it can have
    usage: Usage  # of the execution so far
    assumed: Usage | None = None
    trouble: Trouble | None = None  # how the request before it failed


class Check(Line, tag="check"):
    """Does the workflow's type accept this answer?"""

    value: Any


class Query(Shape):
    question: str
    options: tuple[str, ...] = ()


class Inquiry(Line, tag="inquiry"):
    """For the operator. The reply's text is a JSON list of the answers, with null for each that is declined."""

    queries: list[Query]


Topic = Turn | Check | Inquiry


class Asked(Line, tag="asked"):
    execution: str
    ask: int
    about: Topic | None = None  # None asks for a permit


class Entry(Line, tag="entry"):
    """One step of a transcript."""

    execution: str
    at: float
    role: str
    text: str


class Finished(Line, tag="finished"):
    execution: str
    at: float
    outcome: CallOutcome


WorkerRecord = Started | NotRun | Asked | Entry | Finished


# orders.ndjson: the orchestrator's answers to workers, written only once the decision behind them is synced.


class Reply(Line, tag="reply"):
    worker: str
    ask: int
    granted: bool
    text: str = ""  # what is wrong with an answer, or why a turn is refused


# The text of a refused turn whose call is to fail. Any other refusal suspends it.
NO_RETRIES = "no retries left"


class Cancel(Line, tag="cancel"):
    execution: str


Order = Reply | Cancel


# replay.ndjson: the orchestrator's decisions. A resume rests on these.


class Permit(Line, tag="permit"):
    execution: str
    call: Call
    worker: str
    at: float


class Settled(Line, tag="settled"):
    execution: str
    call: Call
    outcome: CallOutcome
    # "adopted": found in a worker's log while no workflow was waiting for it.
    origin: Literal["executed", "adopted", "kept", "reconciled"] = "executed"
    kept_in: str | None = None  # the run


class Abandoned(Line, tag="abandoned"):
    execution: str
    call: Call
    worker_lost: bool = False


class Surplus(Line, tag="surplus"):
    """An abandoned execution finished after all, and its outcome was no longer needed."""

    execution: str
    usage: Usage | None = None


class Released(Line, tag="released"):
    """A person decided that an unconfirmed call may run again."""

    execution: str
    call: Call


class Reconciled(Line, tag="reconciled"):
    """Who decided about an unconfirmed call, and when. The record after it is the decision."""

    execution: str
    decision: Literal["retry", "answer"]
    by: str
    at: float


class Blamed(Line, tag="blamed"):
    """This idempotent command's non-zero exit was the last call of a branch that failed."""

    execution: str


class Invalidated(Line, tag="invalidated"):
    label: str
    key: str | None = None

    def covers(self, call: Call) -> bool:
        return call.label == self.label and (self.key is None or self.key in (*call.keys, "/".join(call.keys)))


class Drawn(Line, tag="drawn"):
    """A value that a resume must see again, such as that of `now()`."""

    id: str
    value: Any


class Charged(Line, tag="charged"):
    """The most that an execution can have spent, written before it may. Its newest counts against the caps."""

    execution: str
    tokens: int
    cost: float


ReplayRecord = Permit | Settled | Abandoned | Surplus | Reconciled | Released | Blamed | Invalidated | Drawn | Charged
