"""One contract for both links."""

import asyncio

import fakeredis
import pytest
import redis.asyncio

from workers.cluster import keys
from workers.cluster.redis_link import RedisLink
from workers.link import MemoryLink


class InMemory:
    def __init__(self):
        self.notices = []
        self.link = MemoryLink(self.notices.append)

    async def offer(self, executions):
        self.link.offer(executions)

    async def withdraw(self, executions):
        self.link.withdraw(executions)

    async def close(self):
        pass


class OnRedis:
    def __init__(self, url):
        self.client = redis.asyncio.Redis.from_url(url)
        self.link = RedisLink(self.client)

    async def offer(self, executions):
        await self.client.eval(keys.OFFER, 1, keys.tickets("run"), *executions)

    async def withdraw(self, executions):
        await self.client.eval(keys.TAKE, 1, keys.tickets("run"), *executions)

    async def close(self):
        await self.link.close()


@pytest.mark.parametrize("kind", ["memory", "redis"])
def test_an_execution_is_claimed_once_and_never_after_its_withdrawal(kind, broker):
    async def check():
        end = InMemory() if kind == "memory" else OnRedis(broker.url)
        many = [str(n) for n in range(9000)]
        await end.offer(["a", "b", "c", *many])
        await end.withdraw(["b"])
        assert await end.link.claim("run", ["a", "a", "b", "never"]) == [True, False, False, False]
        assert await end.link.claim("run", ["a", "c"]) == [False, True]
        assert all(await end.link.claim("run", many))
        await end.close()

    asyncio.run(check())


def test_tickets_expire_and_an_old_snapshot_has_none_that_count(broker):
    async def check():
        end = OnRedis(broker.url)
        await end.offer(["a", "b"])
        [key] = broker.do("KEYS", "fanfold:tickets:*")
        assert 0 < broker.do("TTL", key) <= keys.TICKET_SECONDS
        broker.do("PERSIST", key)
        broker.do("SAVE")
        broker.restart()
        assert broker.do("SCARD", key) == 2
        assert await end.link.claim("run", ["a"]) == [False]
        await end.close()

    asyncio.run(check())


def test_hints_reach_their_channel_and_an_outage_claims_nothing():
    async def check():
        server = fakeredis.FakeServer()
        link, heard = RedisLink(fakeredis.FakeAsyncRedis(server=server)), asyncio.Queue()
        listener = asyncio.create_task(link.listen(keys.run_channel("run"), heard.put_nowait))
        while heard.empty():
            link.notify("other", "unheard")
            link.notify("run", "worker")
            await asyncio.sleep(0.01)
        assert heard.get_nowait() == "worker"
        listener.cancel()
        server.connected = False
        link.notify("run", "worker")
        assert await link.claim("run", ["a", "b"]) == [False, False]
        await link.close()

    asyncio.run(check())
