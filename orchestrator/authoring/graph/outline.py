"""A graph as a tree of lines, for a terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.authoring.graph.steps import Action, Attempt, Choice, Exit, Group, Lane, Loop, Routine, Step
from orchestrator.authoring.source.counts import ONE, UNBOUNDED, Count


class _Line(NamedTuple):
    text: str
    below: "list[_Line]"


def outline(name: str, steps: list[Step]) -> str:
    return "\n".join([name, *_drawn(_lines(steps), "")])


def times(count: Count) -> str:
    return "with no bound in the source" if count == UNBOUNDED else f"at most {count} times"


def _drawn(lines: list[_Line], indent: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        is_last = number == len(lines)
        yield f"{indent}{'└─' if is_last else '├─'} {' '.join(line.text.split())}"
        yield from _drawn(line.below, indent + ("   " if is_last else "│  "))


def _lines(steps: list[Step]) -> list[_Line]:
    return [line for step in steps for line in _lines_of(step)]


def _lines_of(step: Step) -> list[_Line]:
    match step:
        case Action() | Exit():
            return [_Line(step.text, [])]
        case Choice(question, [yes, no]) if yes.text == "yes":
            return [_Line(f"if {question}", _lines(yes.steps)), *_optional("else", no.steps)]
        case Choice():
            return [_Line(f"match {step.question}", [_Line(arm.text, _lines(arm.steps)) for arm in step.arms])]
        case Loop():
            loop = _Line(f"{step.text}, {times(step.turns)}", _lines(step.steps))
            return [loop, *_optional("after the last turn", step.otherwise)]
        case Group():
            return [_Line(step.text, [_lane(lane) for lane in step.lanes if lane.steps])]
        case Routine():
            return [_Line("in a function", _lines(step.steps))]
        case Attempt():
            handlers = [_Line(f"on {handler.text}", _lines(handler.steps)) for handler in step.handlers]
            return [_Line("try", _lines(step.steps)), *handlers, *_optional("finally", step.finally_steps)]


def _lane(lane: Lane) -> _Line:
    lines = _lines(lane.steps)
    if lane.times != ONE:
        return _Line(f"branch, {times(lane.times)}", lines)
    return lines[0] if len(lines) == 1 else _Line("branch", lines)


def _optional(text: str, steps: list[Step]) -> list[_Line]:
    return [_Line(text, _lines(steps))] if steps else []
