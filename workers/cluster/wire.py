"""Redis from an event loop.

redis-py's client costs more for each command than the server and the socket together, and keeps no order between
tasks. So these use its connections, which still do the connecting, logging in and parsing.
"""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import hiredis
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from evidence.errors import BrokerAway
from workers.cluster import connections
from workers.cluster.keys import Command

_FAILURES = (redis.RedisError, OSError)
_RECONNECT_SECONDS = 0.25


def _pool(url: str) -> redis.asyncio.ConnectionPool:
    options = {**connections.CLIENT_OPTIONS, "socket_timeout": None}  # its own would start a task for each write
    return redis.asyncio.ConnectionPool.from_url(url, retry=Retry(NoBackoff(), 0), **options)


class Wire:
    """Commands go in order, and those that wait go together. None is tried again: it may have taken effect."""

    def __init__(self, url: str) -> None:
        self._pool = _pool(url)
        self._connection = self._pool.make_connection()  # type: ignore[no-untyped-call]
        self._commands: list[Command] = []
        self._replies: dict[int, asyncio.Future[Any]] = {}  # by the command's place
        self._carrier: asyncio.Task[None] | None = None

    def send(self, command: Command) -> None:
        """It may be lost."""
        self._commands.append(command)
        if self._carrier is None:
            self._carrier = asyncio.create_task(self._carry())

    def ask(self, command: Command) -> asyncio.Future[Any]:
        """Raises BrokerAway."""
        reply = self._replies[len(self._commands)] = asyncio.get_running_loop().create_future()
        self.send(command)
        return reply

    async def close(self, patience: float) -> None:
        if carrier := self._carrier:
            await asyncio.wait([carrier], timeout=patience)
            carrier.cancel()
            await asyncio.wait([carrier])
        await self._connection.disconnect(nowait=True)

    async def _carry(self) -> None:
        while self._commands:
            commands, replies, self._commands, self._replies = self._commands, self._replies, [], {}
            try:
                async with asyncio.timeout(connections.TIMEOUT_SECONDS):
                    await self._pool.ensure_connection(self._connection)
                    packed = map(hiredis.pack_command, commands)  # type: ignore[arg-type]
                    await self._connection.send_packed_command(b"".join(packed))
                    for place in range(len(commands)):
                        answer = await self._connection.read_response()
                        if (reply := replies.get(place)) and not reply.done():
                            reply.set_result(answer)
            except _FAILURES as error:
                await self._connection.disconnect(nowait=True)  # unread replies would answer later commands
                for reply in replies.values():
                    if not reply.done():
                        reply.set_exception(BrokerAway(str(error) or "It didn't answer in time."))
        self._carrier = None


async def listen(
    url: str, channels: Sequence[str], on_hint: Callable[[str], None], on_subscribed: Callable[[], None] = lambda: None
) -> None:
    """Until it is cancelled."""
    connection = _pool(url).make_connection()  # type: ignore[no-untyped-call]
    while True:
        try:
            with suppress(*_FAILURES):
                async with asyncio.timeout(connections.TIMEOUT_SECONDS):
                    await connection.send_command("SUBSCRIBE", *channels)
                while True:
                    kind, _, hint = await connection.read_response(timeout=math.inf)
                    if kind == b"message":
                        on_hint(hint.decode(errors="replace"))
                    else:
                        on_subscribed()
        finally:
            await connection.disconnect(nowait=True)
        await asyncio.sleep(_RECONNECT_SECONDS)
