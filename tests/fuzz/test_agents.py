"""Whatever a coding agent or a provider sends, a call ends with an outcome that can be stored, and has a true cause."""

import asyncio
import json
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import msgspec
import pytest

from evidence.records import NO_RETRIES, CallOutcome, Check, Finished, Trouble
from evidence.redaction import Redactor
from evidence.work import AgentWork, Limits, Model, Price
from tests.fuzz.damage import altered, damaged
from tests.support.model_server import ModelServer, Reply
from workers.agents.clients import Clients
from workers.agents.conversation import converse
from workers.agents.programs import claude_code, codex, pi
from workers.agents.programs.stream import Session
from workers.context import Context, Failed
from workers.execute import execute

PIECES = (b"\n", b'"', b"\\", b"\xff", b"\\ud83d", b"```", b"1e999", b"NaN", b"9" * 5000, b"[" * 3000)

PI_USAGE = {"input": 5, "output": 2, "cacheRead": 1, "cacheWrite": 0, "totalTokens": 8, "cost": {"total": 0.5}}
PI_SAYS = {"role": "assistant", "model": "m", "usage": PI_USAGE, "content": [{"type": "text", "text": "whole"}]}
PI = [
    {"type": "session", "id": "s1"},
    {"type": "agent_start"},
    {"type": "turn_start"},
    {"type": "message_end", "message": {**PI_SAYS, "stopReason": "error", "errorMessage": "503: busy"}},
    {"type": "auto_retry_start", "errorMessage": "503"},
    {"type": "tool_execution_start", "toolName": "read", "args": {"path": "a"}},
    {"type": "tool_execution_end", "result": {"content": [{"type": "text", "text": "read"}]}},
    {"type": "compaction_end", "result": {"usage": PI_USAGE}},
    {"type": "message_end", "message": {**PI_SAYS, "stopReason": "stop"}},
    {"type": "agent_settled"},
]
COMMAND = {"id": "i1", "type": "command_execution", "command": "ls", "aggregated_output": "a", "status": "completed"}
CODEX = [
    {"type": "thread.started", "thread_id": "s1"},
    {"type": "item.completed", "item": {"id": "i0", "type": "error", "message": "A warning"}},
    {"type": "turn.started"},
    {"type": "error", "message": "Reconnecting"},
    {"type": "item.started", "item": COMMAND},
    {"type": "item.completed", "item": COMMAND},
    {"type": "item.completed", "item": {"id": "i2", "type": "agent_message", "text": "whole"}},
    {"type": "turn.completed", "usage": {"input_tokens": 5, "output_tokens": 2}},
]
USE = {"type": "tool_use", "id": "t1", "name": "Read", "input": {"path": "a"}}
MESSAGE = {"id": "m1", "model": "claude-haiku-4-5", "usage": {"input_tokens": 5, "output_tokens": 1}}
TOTALS = {"inputTokens": 5, "outputTokens": 2, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 0, "costUSD": 0.5}
CLAUDE = [
    {"type": "system", "subtype": "init", "session_id": "s1"},
    {"type": "stream_event", "event": {"type": "message_start", "message": MESSAGE}},
    {"type": "assistant", "message": {**MESSAGE, "content": [USE]}},
    {"type": "stream_event", "event": {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 2}}},
    {"type": "user", "message": {"content": [{"type": "tool_result", "content": "read"}]}},
    {"type": "assistant", "message": {**MESSAGE, "id": "m2", "content": [{"type": "text", "text": "whole"}]}},
    {"type": "result", "subtype": "success", "is_error": False, "model_usage_since_last_result": {"m": TOTALS}},
]
FAILURES = {
    "pi": PI[3],
    "codex": {"type": "turn.failed", "error": {"message": "status 500"}},
    "claude-code": {**CLAUDE[-1], "is_error": True, "result": "API Error", "errors": ["a"], "api_error_status": 500},
}

CALL = {"id": "t1", "type": "function", "function": {"name": "none", "arguments": '{"a": 1}'}}
CHAT_USAGE = {
    "prompt_tokens": 9,
    "completion_tokens": 2,
    "total_tokens": 11,
    "prompt_tokens_details": {"cached_tokens": 1},
}
CHAT = {"id": "c1", "created": 1, "model": "gpt-4o-mini", "usage": CHAT_USAGE}
TEXT = {"type": "text", "text": "whole"}
REPLIES = {
    "openai-chat": [
        {**CHAT, "choices": [{"index": 0, "finish_reason": "stop", "message": {"content": "whole", **more}}]}
        for more in ({"tool_calls": [CALL]}, {"reasoning": "Hm"})
    ],
    "anthropic": [
        {**MESSAGE, "type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}
        for content in ([TEXT, USE], [TEXT])
    ],
}

TREE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "below": {"type": "array", "items": {"$ref": "#"}}},
}
ANSWERS = [
    ({"choice": ("bug", "a question")}, {"response": "bug"}),
    ({"schema": TREE}, {"name": "a", "below": [{"name": "b", "below": []}]}),
    ({"schema": {"type": "array", "items": {"type": "number", "multipleOf": 0.5}}}, {"response": [1, 2.5]}),
    ({"schema": {}}, {"response": [{"a": "b"}]}),
    ({"schema": {}, "checked_by_run": True}, {"response": [{"a": "b"}]}),
]


def stored(record):
    return msgspec.json.decode(msgspec.json.encode(record), type=type(record))


def context_for(work, clients=None):
    async def ask(execution, about):
        stored(about)
        return None if isinstance(about, Check) else SimpleNamespace(granted=True, text=NO_RETRIES)

    request = SimpleNamespace(execution="e", work=work, continues=None, allowance=None, limits=Limits(max_turns=3))
    request.call = SimpleNamespace(idempotent=False)
    desk, job = SimpleNamespace(append=stored, ask=ask), SimpleNamespace(cancelled_as=None)
    return Context(request, Path(), "worker", desk, job, {}, Redactor(variables={}), clients, None)


def spoiled(random, value):
    if random.random() < 0.7:
        return json.dumps(altered(random, value)).encode()
    return damaged(random, json.dumps(value).encode(), PIECES)


@pytest.mark.parametrize(
    ("api", "module", "events"), [("pi", pi, PI), ("codex", codex, CODEX), ("claude-code", claude_code, CLAUDE)]
)
def test_event_streams(fuzz, api, module, events):
    def listen(lines, price=None):
        work = AgentWork("hi", Model(api, "m", price=price))
        stream = module._Events(work, context_for(work), Session())
        stream.listen(lines)
        return stream

    whole = [json.dumps(event).encode() for event in events]
    assert (listen(whole).answer, listen(whole).problem, listen(whole).settled) == ("whole", None, True)
    assert not any(listen(whole[:cut]).settled for cut in range(len(whole)))

    def case(random):
        chosen = [*events[:-1], random.choice([events[-1], FAILURES[api]])]
        if random.random() < 0.1:
            random.shuffle(chosen)
        lines = [spoiled(random, event) if random.random() < 0.2 else json.dumps(event).encode() for event in chosen]
        stream = listen(b"\n".join(lines).split(b"\n"), random.choice([None, Price(1, 2)]))
        context, state = stream.context, stream.session.state()
        stored(CallOutcome(context.redactor.text(stream.answer), usage=context.usage, model=context.model))
        assert min(context.usage.input_tokens, context.usage.output_tokens, context.usage.cost or 0) >= 0
        assert state is None or Session.of(state) == stream.session
        if isinstance(stream.problem, Trouble):
            context.redactor.text(stream.problem.message)

    fuzz(case, quick=300)


def test_typed_answers(fuzz):
    def case(random):
        options, value = random.choice(ANSWERS)
        text = spoiled(random, value).decode(errors="replace")
        if random.random() < 0.1:
            depth = random.choice([20, 90, 200, 400, 900])
            text = '{"below": [' * (depth // 2) + "{}" + "]}" * (depth // 2)
        text = random.choice(["{}", "Here:\n```json\n{}\n```", "```{}"]).replace("{}", text)

        async def turn(_):
            return text

        work = AgentWork("hi", Model("openai-chat", "m"), **options)
        context = context_for(work)
        try:
            answer = runner.run(converse(work, context, SimpleNamespace(turn=turn)))
        except Failed as failure:
            assert failure.cause in ("invalid-answer", "empty-answer")
            return
        assert stored(Finished("e", 0, CallOutcome(context.redactor.value(answer)))).outcome.value == answer
        jsonschema.validate(answer, {"enum": list(work.choice)} if work.choice else work.schema)

    with asyncio.Runner() as runner:
        fuzz(case, quick=150)


@pytest.mark.filterwarnings("ignore")  # the libraries' own, about what they are sent
@pytest.mark.parametrize("api", REPLIES)
def test_providers_replies(fuzz, api):
    def case(random):
        replies = [json.dumps(reply).encode() for reply in REPLIES[api]]
        turn = random.randrange(2)
        replies[turn] = spoiled(random, REPLIES[api][turn])
        server.asks.clear()
        server.script = lambda _: Reply(body=replies[min(server.total, 2) - 1])
        context = context_for(AgentWork("hi", model), clients)
        outcome = stored(runner.run(execute(context)))
        assert outcome.cause != "internal-error", outcome.message
        assert outcome.usage.input_tokens + outcome.usage.output_tokens > 0 or outcome.assumed
        assert min(outcome.usage.input_tokens, outcome.usage.output_tokens) >= 0

    with closing(ModelServer()) as server, asyncio.Runner() as runner:
        url, clients = server.origin if api == "anthropic" else server.url, Clients()
        model = Model(api, "m", url, price=Price(1, 2), max_output_tokens=99)
        try:
            assert runner.run(execute(context_for(AgentWork("hi", model), clients))).value == "re: hi"
            fuzz(case, quick=60)
        finally:
            runner.run(clients.close())
