"""One contract for both links."""

import asyncio

import pytest

from evidence.errors import BrokerAway
from workers.cluster import connections, keys
from workers.cluster.redis_link import RedisLink
from workers.cluster.wire import Wire, listen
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
        self.wire = Wire(url)
        self.link = RedisLink(self.wire)

    async def offer(self, executions):
        await self.wire.ask(keys.offer("run", executions))

    async def withdraw(self, executions):
        await self.wire.ask(keys.take("run", executions))

    async def close(self):
        await self.wire.close(1)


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


def test_hints_reach_their_channel_across_a_restart_and_an_outage_claims_nothing(broker):
    async def check():
        end, heard, subscribed = OnRedis(broker.url), asyncio.Queue(), asyncio.Event()
        listener = asyncio.create_task(listen(broker.url, [keys.run_channel("run")], heard.put_nowait, subscribed.set))
        for worker in ("before", "after"):
            await subscribed.wait()
            subscribed.clear()
            end.link.notify("other", "unheard")
            end.link.notify("run", worker)
            assert await heard.get() == worker
            broker.restart()
        await subscribed.wait()
        await end.offer(["a"])
        broker.server.kill()
        assert await end.link.claim("run", ["a", "b"]) == [False, False]
        listener.cancel()
        await end.close()

    asyncio.run(check())


def test_after_a_refusal_or_a_silence_no_reply_answers_the_wrong_command(broker, monkeypatch):
    async def check():
        wire = Wire(broker.url)
        for trouble, reason, patience in ((("NO-SUCH",), "unknown command", 60), (("BRPOP", "no", 0), "in time", 0.2)):
            monkeypatch.setattr(connections, "TIMEOUT_SECONDS", patience)
            for reply in [wire.ask(trouble), wire.ask(("ECHO", "stale"))]:
                with pytest.raises(BrokerAway, match=reason):
                    await reply
            monkeypatch.setattr(connections, "TIMEOUT_SECONDS", 60)
            assert await wire.ask(("ECHO", "fresh")) == b"fresh"
        await wire.close(1)

    asyncio.run(check())
