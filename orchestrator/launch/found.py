"""Items as a source gave them, with what a message needs to point at one."""

from array import array
from dataclasses import dataclass, field
from typing import Any

from evidence.errors import Refused

MOST_ITEMS = 1_000_000


@dataclass
class Found:
    name: str
    values: list[Any] = field(default_factory=list)
    unit: str = "item"
    numbers: "array[int]" = field(default_factory=lambda: array("L"))  # of lines or rows, if it has those
    notes: list[str] = field(default_factory=list)  # what was passed over, for the user to see

    def place(self, index: int) -> str:
        return f"{self.unit} {self.numbers[index] if self.numbers else index + 1}"

    def where(self, index: int) -> str:
        return f"{self.name}, {self.place(index)}"


def check_count(count: int, name: str) -> None:
    if count > MOST_ITEMS:
        raise Refused("too-large", f"{name} has over {MOST_ITEMS:,} items. Split it into several runs.")
