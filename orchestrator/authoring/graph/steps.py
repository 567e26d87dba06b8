"""The shape of a workflow."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from orchestrator.authoring.source.counts import ONE, Count
from orchestrator.authoring.source.scopes import Variable

Counters = Mapping[Variable, int]  # the turn that each loop around is in
Way = Literal["next", "return", "raise", "break", "continue"]


@dataclass
class Action:
    kind: Literal["call", "gate", "child", "note", "unknown"]
    text: str
    calls: Count = ONE


@dataclass
class Exit:
    way: Way
    text: str


@dataclass
class Arm:
    text: str
    steps: "list[Step]"
    is_possible: Callable[[Counters], bool] = lambda _: True


@dataclass
class Choice:
    question: str
    arms: list[Arm]


@dataclass
class Loop:
    text: str
    turns: Count
    steps: "list[Step]"
    otherwise: "list[Step]" = field(default_factory=list)
    counter: tuple[Variable, range] | None = None  # if a test inside depends on it


@dataclass
class Lane:
    times: Count
    steps: "list[Step]"


@dataclass
class Group:
    text: str
    lanes: list[Lane]


@dataclass
class Routine:
    """A function's body, where it is called. Its returns lead to the next step."""

    steps: "list[Step]"


@dataclass
class Attempt:
    steps: "list[Step]"
    handlers: list[Arm]
    finally_steps: "list[Step]"


Step = Action | Exit | Choice | Loop | Group | Routine | Attempt


def blocks_of(step: Step) -> list[list[Step]]:
    match step:
        case Choice(_, parts) | Group(_, parts):
            return [part.steps for part in parts]
        case Loop():
            return [step.steps, step.otherwise]
        case Routine():
            return [step.steps]
        case Attempt():
            return [step.steps, *(handler.steps for handler in step.handlers), step.finally_steps]
    return []


def flattened(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for block in blocks_of(step):
            yield from flattened(block)
