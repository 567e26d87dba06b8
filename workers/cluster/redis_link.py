"""A worker's link, on Redis."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from workers.cluster import connections, keys


def connect(url: str) -> redis.asyncio.Redis:
    return redis.asyncio.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **connections.CLIENT_OPTIONS)


class RedisLink:
    def __init__(self, client: redis.asyncio.Redis) -> None:
        self._client = client
        self._take = client.register_script(keys.TAKE)
        self._notices: set[tuple[str, str]] = set()
        self._notifier: asyncio.Task[None] | None = None

    async def claim(self, run_id: str, executions: list[str]) -> list[bool]:
        # A second try is safe: if the first took the tickets, the second finds none, and nothing runs.
        for _ in range(2):
            with suppress(redis.RedisError, OSError):
                return [digit == ord("1") for digit in await self._take([keys.tickets(run_id)], executions)]
        return [False] * len(executions)

    def notify(self, run_id: str, worker: str) -> None:
        self._notices.add((run_id, worker))
        if self._notifier is None:
            self._notifier = asyncio.create_task(self._send_notices())

    async def _send_notices(self) -> None:
        while self._notices:
            run_id, worker = self._notices.pop()
            with suppress(redis.RedisError, OSError):
                await self._client.publish(keys.run_channel(run_id), worker)
        self._notifier = None

    async def listen(self, channel: str, on_hint: Callable[[str], None]) -> None:
        while True:
            with suppress(redis.RedisError, OSError):
                async with self._client.pubsub(ignore_subscribe_messages=True) as subscription:
                    await subscription.subscribe(channel)
                    while True:
                        if message := await subscription.get_message(timeout=60):
                            on_hint(message["data"].decode(errors="replace"))
            await asyncio.sleep(0.25)

    async def close(self) -> None:
        if self._notifier:
            await self._notifier
        await self._client.aclose()
