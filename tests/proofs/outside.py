"""The model and the programs that calls reach. What they count is the truth that the proofs hold Fanfold to."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from workers.context import Failed
from workers.tools.processes import Ended, NotStarted

# "fails": a model's error, or a program that can't start. "cut off": a program's timeout, after its effect.
Fate = Literal["answers", "fails", "exits 1", "cut off"]


@dataclass(frozen=True)
class Behaviour:
    answer: str
    seconds: float = 0.0
    fate: Fate = "answers"


class Outside:
    def __init__(self):
        self.asked = Counter()  # by prompt, or by a command's one argument
        self.ended = Counter()
        self.effects = Counter()
        self.at_effect = lambda: None
        # No two answers are alike, so a result shows which try it came from.
        self.behave = lambda request: Behaviour(f"{request} #{self.asked[request]}")

    async def model(self, work, *_):
        behaviour = self._begin(work.prompt)
        await asyncio.sleep(behaviour.seconds)
        self.ended[work.prompt] += 1
        if behaviour.fate != "answers":
            raise Failed("provider-rejected", "The model said no.")
        return behaviour.answer

    async def program(self, argv, *_, **__):
        _, request = argv
        behaviour = self._begin(request)
        if behaviour.fate == "fails":
            self.ended[request] += 1
            raise NotStarted("There is no such program.")
        await asyncio.sleep(behaviour.seconds / 2)
        self.effects[request] += 1
        self.at_effect()
        await asyncio.sleep(behaviour.seconds / 2)
        self.ended[request] += 1
        if behaviour.fate == "cut off":
            raise Failed("timeout", "It passed its timeout.")
        return Ended(int(behaviour.fate == "exits 1"), behaviour.answer, "")

    def _begin(self, request):
        self.asked[request] += 1
        return self.behave(request)
