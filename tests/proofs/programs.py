"""Workflows as data: how to draw one, how to edit it, and how Fanfold runs it."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal
from zlib import crc32

from orchestrator import CallFailed, workflow

ITEMS = "abcd"


@dataclass(frozen=True)
class Step:
    label: str
    kind: Literal["agent", "idempotent", "effect"]
    wording: int = 0
    quotes_previous: bool = False
    tolerated: bool = False  # the branch goes on if it fails
    times: int = 1

    def request(self, items, address, previous):
        """Agents and idempotent commands may have twins. An effect is the only one of its kind in a run."""
        subject = ".".join(address if self.kind == "effect" else items)
        quote = f" on {crc32(repr(previous).encode()):x}" if self.quotes_previous else ""
        return f"{self.kind} {self.label} {subject} v{self.wording}{quote}"


@dataclass(frozen=True)
class Group:
    label: str
    known_by: Literal["key", "content", "index"]
    items: tuple[str, ...]
    body: tuple["Step | Group", ...]
    collect: bool = False
    concurrency: int | None = None
    times: int = 1

    @property
    def members(self):
        """Each item, with a name that tells twins apart."""
        seen = Counter()
        return [(item, f"{item}{seen.update(item) or seen[item]}") for item in self.items]


def nodes(body):
    for node in body:
        yield node
        if isinstance(node, Group):
            yield from nodes(node.body)


def draw_program(dice):
    labels = iter(f"n{number}" for number in range(1000))
    return _draw_body(dice, labels, depth=0)


def _draw_body(dice, labels, depth):
    return tuple(_draw_node(dice, labels, depth) for _ in range(dice.randint(1, 3)))


def _draw_node(dice, labels, depth):
    times = dice.choice([1, 1, 1, 1, 2])
    if depth < 2 and dice.random() < (0.5, 0.2)[depth]:
        items = tuple(dice.choices(ITEMS, k=dice.randint(1, 3)))
        shape = dice.choice(["key", "content", "index"]), items, _draw_body(dice, labels, depth + 1)
        return Group(next(labels), *shape, dice.random() < 0.6, dice.choice([None, 1, 2]), times)
    kind = dice.choice(["agent", "agent", "idempotent", "effect", "effect"])
    return Step(next(labels), kind, 0, dice.random() < 0.3, dice.random() < 0.5, times)


def edit(program, dice, new_label):
    target = dice.choice(list(nodes(program)))
    new_step = Step(new_label, dice.choice(["agent", "idempotent", "effect"]))
    edits = [(), (new_step, target), (replace(target, times=3 - target.times),)]
    if isinstance(target, Step):
        edits += [(replace(target, wording=1 - target.wording),)] * 4 + [(replace(target, label=new_label),)]
    else:
        for items in (target.items[::-1], target.items[1:], (dice.choice(ITEMS), *target.items)):
            edits.append((replace(target, items=items),))
        edits.append((replace(target, known_by=dice.choice(["key", "content", "index"])),))
    return _replaced(program, target, dice.choice(edits)) or program


def _replaced(body, target, replacement):
    def changed(node):
        if node is target:
            return replacement
        return (replace(node, body=_replaced(node.body, target, replacement)),) if isinstance(node, Group) else (node,)

    return tuple(new for node in body for new in changed(node))


class Interpreter:
    """Walks a program through `Run`. A call's address is where it stands in the program; Fanfold never sees it."""

    def __init__(self, program, pause):
        self.returned = set()  # addresses of the calls that gave an answer or an error
        self._program = program
        self._pause = pause

    def as_workflow(self):
        @workflow
        async def interpreted(run, source):
            return await self._body(run, self._program, (), (), None)

        return interpreted

    async def _body(self, run, body, items, address, previous):
        values = []
        for node in body:
            for turn in range(node.times):
                perform = self._step if isinstance(node, Step) else self._group
                previous = await perform(run, node, items, (*address, f"{node.label}x{turn}"), previous)
                values.append(previous)
        return values

    async def _step(self, run, step, items, address, previous):
        await asyncio.sleep(self._pause(address))
        request, exit_code = step.request(items, address, previous), 0
        try:
            if step.kind == "agent":
                value = await run.agent(request, label=step.label)
            else:
                done = await run.command(["do", request], label=step.label, idempotent=step.kind == "idempotent")
                value, exit_code = done.stdout, done.exit_code
        except CallFailed as failure:
            self.returned.add(address)
            if not step.tolerated:
                raise
            return f"failed: {failure.cause}"
        self.returned.add(address)
        if exit_code and not step.tolerated:
            raise RuntimeError("It exited with 1.")
        return value

    async def _group(self, run, group, items, address, previous):
        branches = [
            partial(self._body, run, group.body, (*items, item), (*address, name), previous)
            for item, name in group.members
        ]
        options = {"on_failure": "collect" if group.collect else "raise", "concurrency": group.concurrency}
        if group.known_by == "content":
            in_order = iter(branches)
            results = await run.pipeline(group.items, lambda _: next(in_order)(), **options)
        else:
            keys = [name for _, name in group.members] if group.known_by == "key" else None
            results = await run.parallel(branches, keys=keys, **options)
        return [outcome.value if outcome.ok else "failed" for outcome in results] if group.collect else results
