"""A graph as a Mermaid flowchart."""

import re
from typing import NamedTuple

from orchestrator.authoring.graph.outline import times
from orchestrator.authoring.graph.steps import Action, Attempt, Choice, Exit, Group, Loop, Routine, Step, Way
from orchestrator.authoring.source.counts import ONE

_SHAPES = {
    "call": "[{}]",
    "gate": "[/{}/]",
    "child": "[[{}]]",
    "note": "({})",
    "unknown": ">{}]",
    "choice": "{{{}}}",
    "loop": "{{{{{}}}}}",
    "group": "[/{}\\]",
    "join": "[\\{}/]",
    "end": "([{}])",
}
# Anything else could be syntax, HTML, Markdown or a directive.
_UNSAFE = re.compile(r"[^\w ,.:'()/=!?+-]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")


class _Tail(NamedTuple):
    """An arrow that has no head yet."""

    node: str
    text: str = ""


_Jumps = dict[Way, list[_Tail]]  # arrows that wait for the end of a loop or a function


def mermaid(name: str, steps: list[Step]) -> str:
    chart = _Chart()
    tails = chart.block(steps, chart.add("end", name, []), {})
    if tails:
        chart.add("end", "return", tails)
    return "\n".join(["flowchart TD", *(f"    {line}" for line in chart.lines)])


def _quoted(text: str) -> str:
    line = "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))
    return '"' + (_UNSAFE.sub(lambda match: f"#{ord(match[0])};", line) or " ") + '"'


class _Chart:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._nodes = 0

    def add(self, shape: str, text: str, tails: list[_Tail]) -> list[_Tail]:
        self._nodes += 1
        node = f"n{self._nodes}"
        self.lines.append(node + _SHAPES[shape].format(_quoted(text)))
        self._connect(tails, node)
        return [_Tail(node)]

    def _connect(self, tails: list[_Tail], head: str) -> None:
        self.lines += [f"{node} -->{f'|{_quoted(text)}|' if text else ''} {head}" for node, text in tails]

    def block(self, steps: list[Step], tails: list[_Tail], jumps: _Jumps) -> list[_Tail]:
        for step in steps:
            tails = self._step(step, tails, jumps)
        return tails

    def _step(self, step: Step, tails: list[_Tail], jumps: _Jumps) -> list[_Tail]:
        match step:
            case Action():
                return self.add(step.kind, step.text, tails)
            case Exit():
                if step.way in jumps:
                    jumps[step.way] += tails
                else:
                    self.add("end", step.text, tails)
                return []
            case Choice():
                [(node, _)] = self.add("choice", step.question, tails)
                return [tail for arm in step.arms for tail in self.block(arm.steps, [_Tail(node, arm.text)], jumps)]
            case Loop():
                [(node, _)] = self.add("loop", f"{step.text}, {times(step.turns)}", tails)
                inner: _Jumps = {**jumps, "break": [], "continue": []}
                self._connect(self.block(step.steps, [_Tail(node, "turn")], inner) + inner["continue"], node)
                return self.block(step.otherwise, [_Tail(node, "no turn left")], jumps) + inner["break"]
            case Group():
                [(node, _)] = self.add("group", step.text, tails)
                starts = [[_Tail(node, "" if lane.times == ONE else times(lane.times))] for lane in step.lanes]
                ends = [self.block(lane.steps, start, {}) for lane, start in zip(step.lanes, starts, strict=True)]
                return self.add("join", "join", [tail for end in ends for tail in end])
            case Routine():
                returns: _Jumps = {"return": []}
                return self.block(step.steps, tails, returns) + returns["return"]
            case Attempt():
                [(node, _)] = start = self.add("note", "try", tails)
                ends = [self.block(step.steps, start, jumps)]
                ends += [self.block(arm.steps, [_Tail(node, f"on {arm.text}")], jumps) for arm in step.handlers]
                return self.block(step.finally_steps, [tail for end in ends for tail in end], jumps)
