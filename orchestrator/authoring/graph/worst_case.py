"""The most calls that any way through the steps can make."""

import operator
from functools import reduce

from orchestrator.authoring.graph.steps import Action, Attempt, Choice, Counters, Exit, Group, Loop, Routine, Step, Way
from orchestrator.authoring.source.counts import NONE, Count

Costs = dict[Way, Count]  # by how the steps are left

_MOST_UNROLLED = 200  # turns followed one by one, in all the loops around a step


def most_calls(steps: list[Step], counters: Counters | None = None, unrolled: int = 1) -> Count:
    return _highest(_of_block(steps, counters or {}, unrolled))


def _highest(costs: Costs) -> Count:
    return reduce(operator.or_, costs.values(), NONE)


def _either(*options: Costs) -> Costs:
    merged: Costs = {}
    for way, count in (pair for costs in options for pair in costs.items()):
        merged[way] = merged.get(way, NONE) | count
    return merged


def _after(spent: Count, costs: Costs) -> Costs:
    return {way: spent + count for way, count in costs.items()}


def _then(first: Costs, second: Costs) -> Costs:
    left: Costs = {way: count for way, count in first.items() if way != "next"}
    return _either(left, _after(first["next"], second)) if "next" in first else first


def _renamed(costs: Costs, names: dict[Way, Way]) -> Costs:
    return _either(*({names.get(way, way): count} for way, count in costs.items()))


def _of_block(steps: list[Step], counters: Counters, unrolled: int) -> Costs:
    costs: Costs = {"next": NONE}
    for step in steps:
        costs = _then(costs, _of_step(step, counters, unrolled))
    return costs


def _of_step(step: Step, counters: Counters, unrolled: int) -> Costs:
    def of(steps: list[Step]) -> Costs:
        return _of_block(steps, counters, unrolled)

    match step:
        case Action():
            return {"next": step.calls}
        case Exit():
            return {step.way: NONE}
        case Choice():
            return _either(*(of(arm.steps) for arm in step.arms if arm.is_possible(counters)))
        case Group():
            return {"next": sum((lane.times * _highest(of(lane.steps)) for lane in step.lanes), NONE)}
        case Routine():
            return _renamed(of(step.steps), {"return": "next"})
        case Attempt():
            tried = of(step.steps)
            handled = (_after(_highest(tried), of(handler.steps)) for handler in step.handlers)
            ended, last = _either(tried, *handled), of(step.finally_steps)
            overriding: Costs = {way: count for way, count in last.items() if way != "next"}
            return _either(_after(last["next"], ended) if "next" in last else {}, _after(_highest(ended), overriding))
        case Loop():
            return _renamed(_then(_of_turns(step, counters, unrolled), of(step.otherwise)), {"break": "next"})


def _of_turns(loop: Loop, counters: Counters, unrolled: int) -> Costs:
    """Turn by turn where it can, so that `if turn == LAST: break` spares what follows it once."""

    def turn(known: Counters, unrolled: int) -> Costs:
        return _renamed(_of_block(loop.steps, known, unrolled), {"continue": "next"})

    if loop.counter and unrolled * len(loop.counter[1]) <= _MOST_UNROLLED:
        variable, values = loop.counter
        turns = (turn({**counters, variable: value}, unrolled * len(values)) for value in values)
        no_turn: Costs = {"next": NONE}
        return reduce(_then, turns, no_turn)
    each, number = turn(counters, unrolled), loop.turns.number
    if number == 0:
        return {"next": NONE}
    going_on = each.get("next", NONE)
    before_the_last = Count.of([number - 1]) if number else loop.turns
    return _either(_after(before_the_last * going_on, each), {"next": NONE}) | {"next": loop.turns * going_on}
