"""What the engine needs from whatever carries its messages. Any of them may be lost, late or doubled."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from evidence.records import Reference


class Route(NamedTuple):
    label: str
    queue: str
    needs_process: bool


class Dispatcher(Protocol):
    """What it is asked may raise BrokerAway."""

    async def open(self, on_notice: Callable[[str], None]) -> None:
        """`on_notice` gets the name of a worker whose log has grown."""

    def send(self, executions: list[tuple[Reference, Route]]) -> None: ...

    def nudge(self, worker: str, *, stranger: bool = False) -> None:
        """Tells a worker that there are new orders, or that it can't see this project."""

    async def survey(self) -> list[str]:
        """Keeps this run's executions claimable for some seconds more, and names the workers that listen."""

    async def unserved(self, queues: list[str]) -> list[str]:
        """Those that no worker takes from."""

    async def queued(self) -> set[str]: ...

    async def withdraw(self, executions: list[str]) -> None:
        """From its return on, none of them can be claimed."""

    async def close(self) -> None: ...
