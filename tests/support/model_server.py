"""A scripted model on real HTTP, speaking OpenAI's chat API and Anthropic's. Its own count is the judge."""

import asyncio
import inspect
import json
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Ask:
    """One request, as the script sees it."""

    body: dict
    headers: dict
    prompt: str  # the first user message
    attempt: int  # 1 the first time that this prompt arrives
    at: float = field(default_factory=time.monotonic)

    @property
    def turn(self):
        return 1 + sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def tool_results(self):
        return [text_of(message) for message in self.body["messages"] if message["role"] == "tool"]


@dataclass
class Reply:
    text: str | None = ""
    status: int = 200
    finish: str = "stop"
    refusal: str | None = None
    headers: dict = field(default_factory=dict)
    delay: float = 0
    tools: list = field(default_factory=list)  # (name, arguments)
    tokens: tuple = (10, 5)
    code: str | None = None  # of an error
    body: dict | bytes | None = None  # in place of a well-formed one
    drops: bool = False  # the connection, with no response


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def answer_to(prompt):
    return f"re: {prompt}"


class ModelServer:
    """`script` takes an Ask and gives a Reply or a string. It may be async. None means the default answer."""

    def __init__(self):
        self.script = lambda ask: None
        self.asks = []
        self.counts = Counter()
        self.answered = 0
        self.in_flight = 0
        self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._gate = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", self._serve)
        app.router.add_post("/v1/messages", self._serve)
        app.router.add_post("/v1/responses", self._serve)  # only with a Reply's own `body`
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.origin}/v1"

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def total(self):
        return len(self.asks)

    @property
    def repeats(self):
        return self.total - len(self.counts)

    def prompts_since(self, total):
        return sorted(ask.prompt for ask in self.asks[total:])

    def hold(self, when=lambda ask: True):
        """Requests that fit wait for `release`, then get the default answer."""

        async def script(ask):
            if when(ask):
                await self._gate.wait()

        self.script = script

    def release(self):
        self._loop.call_soon_threadsafe(self._gate.set)

    async def _serve(self, request):
        body = await request.json()
        messages = body.get("messages") or body["input"]
        prompt = next(text_of(message) for message in messages if message["role"] == "user")
        self.counts[prompt] += 1
        ask = Ask(body, dict(request.headers), prompt, self.counts[prompt])
        self.asks.append(ask)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = self.script(ask)
            reply = await reply if inspect.isawaitable(reply) else reply
            if not isinstance(reply, Reply):
                reply = Reply(answer_to(prompt) if reply is None else reply)
            await asyncio.sleep(reply.delay)
        finally:
            self.in_flight -= 1
        if reply.drops:
            request.transport.abort()
        if reply.status != 200:
            error = {"error": {"message": reply.text, "type": "error", "code": reply.code}}
            return web.json_response(error, status=reply.status, headers=reply.headers)
        self.answered += 1
        if isinstance(reply.body, bytes):
            return web.Response(body=reply.body, content_type="application/json")
        if reply.body is not None:
            return web.json_response(reply.body)
        if request.path.endswith("/messages"):
            return _anthropic(body, reply)
        return web.json_response(_chat(body, reply))


def _chat(body, reply):
    calls = [
        {
            "id": f"t{len(body['messages'])}-{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for n, (name, given) in enumerate(reply.tools)
    ]
    message = {"role": "assistant", "content": reply.text, "refusal": reply.refusal, "tool_calls": calls or None}
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 1,
        "model": f"{body['model']}-served",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else reply.finish}],
        "usage": {
            "prompt_tokens": reply.tokens[0],
            "completion_tokens": reply.tokens[1],
            "total_tokens": sum(reply.tokens),
        },
    }


def _anthropic(body, reply):
    stop = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}[reply.finish]
    usage = {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1]}
    message = {"id": "scripted", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    uses = [
        {"type": "tool_use", "id": f"t{len(body['messages'])}-{n}", "name": name, "input": given}
        for n, (name, given) in enumerate(reply.tools)
    ]
    stop = "tool_use" if uses else stop
    if not body.get("stream"):
        content = [{"type": "text", "text": reply.text}, *uses]
        return web.json_response({**message, "content": content, "stop_reason": stop})
    events = [
        {"type": "message_start", "message": {**message, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": reply.text}},
        {"type": "content_block_stop", "index": 0},
        *(event for index, use in enumerate(uses, 1) for event in _tool_use_events(index, use)),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=stream, content_type="text/event-stream")


def _tool_use_events(index, use):
    delta = {"type": "input_json_delta", "partial_json": json.dumps(use["input"])}
    yield {"type": "content_block_start", "index": index, "content_block": {**use, "input": {}}}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
