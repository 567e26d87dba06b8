"""A worker's link, on Redis."""

from contextlib import suppress

from evidence.errors import BrokerAway
from workers.cluster import keys
from workers.cluster.wire import Wire


class RedisLink:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    async def claim(self, run_id: str, executions: list[str]) -> list[bool]:
        # A second try is safe: if the first took the tickets, the second finds none, and nothing runs.
        for _ in range(2):
            with suppress(BrokerAway):
                return [digit == ord("1") for digit in await self._wire.ask(keys.take(run_id, executions))]
        return [False] * len(executions)

    def notify(self, run_id: str, worker: str) -> None:
        self._wire.send(("PUBLISH", keys.run_channel(run_id), worker))
