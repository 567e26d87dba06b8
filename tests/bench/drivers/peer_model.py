"""What a peer's task does: it echoes, or asks the scripted server through one shared client."""

import asyncio
import os
import time
from functools import cache

import uvloop

from tests.bench.drivers.protocol import MODEL_CLIENT, MODEL_URL

_CLIENT = os.environ.get(MODEL_CLIENT)


async def answer(prompt: str, latency: float) -> str:
    if _CLIENT == "agent":
        return (await _agent().run(prompt)).output
    if _CLIENT == "post":
        return await _post(prompt)
    if latency:
        await asyncio.sleep(latency)
    return prompt


def answer_blocking(prompt: str, latency: float) -> str:
    """Over HTTP, for one thread only: a client belongs to one event loop."""
    if _CLIENT:
        return _loop().run_until_complete(answer(prompt, latency))
    if latency:
        time.sleep(latency)
    return prompt


_loop = cache(uvloop.new_event_loop)


@cache
def _agent():
    import openai
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    transport = openai.DefaultAioHttpClient()  # cheaper than the default
    client = openai.AsyncOpenAI(base_url=os.environ[MODEL_URL], api_key="none", http_client=transport)
    return Agent(OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client)))


@cache
def _session():
    import aiohttp

    return aiohttp.ClientSession(f"{os.environ[MODEL_URL]}/", connector=aiohttp.TCPConnector(limit=0))


async def _post(prompt: str) -> str:
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    async with _session().post("chat/completions", json=body) as response:
        return (await response.json())["choices"][0]["message"]["content"]
