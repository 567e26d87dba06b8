"""A worker's connections. They last as long as its event loop, and are never shared with another."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Protocol, TypeVar


class Closable(Protocol):
    async def close(self) -> None: ...


Client = TypeVar("Client", bound=Closable)


class Clients:
    def __init__(self) -> None:
        self._clients: dict[Hashable, asyncio.Future[Any]] = {}

    async def get(
        self,
        identity: Hashable,
        connect: Callable[[], Awaitable[Client]],
        is_usable: Callable[[Client], bool] = lambda _: True,
    ) -> Client:
        """Calls that come together share one try at connecting. If it fails, a later call tries again."""
        connecting = self._clients.get(identity)
        if connecting is None or (connecting.done() and (connecting.cancelled() or connecting.exception())):
            connecting = self._clients[identity] = asyncio.ensure_future(connect())
        elif connecting.done() and not is_usable(connecting.result()):
            connecting = self._clients[identity] = asyncio.ensure_future(_replace(connecting.result(), connect))
        client: Client = connecting.result() if connecting.done() else await asyncio.shield(connecting)
        return client

    async def close(self) -> None:
        for connecting in self._clients.values():
            connecting.cancel()
        ended = await asyncio.gather(*self._clients.values(), return_exceptions=True)
        await asyncio.gather(*(client.close() for client in ended if not isinstance(client, BaseException)))


async def _replace(old: Client, connect: Callable[[], Awaitable[Client]]) -> Client:
    await old.close()
    return await connect()
