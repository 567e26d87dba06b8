"""What providers and their libraries do that could lose an answer, hide its cost, or pass off half of one."""

import socket

import psutil
import pytest

from tests.agents.scripts import read
from tests.support.model_server import Reply
from tests.support.sandbox import free_port
from workers.agents import builtin, shortcuts, troubles

CLAUDE = "claude-haiku-4-5"


@pytest.fixture
def speak(fanfold, server):
    def speak(api, name="m", more=""):
        url = server.origin if api == "anthropic" else server.url
        fanfold.write(
            "fanfold.toml", f'model = "m"\n[models.m]\napi = "{api}"\nname = "{name}"\nbase_url = "{url}"\n{more}'
        )

    return speak


def chat(text="said", finish="stop", model="m", **usage):
    choice = {"message": {"content": text}, "finish_reason": finish}
    return Reply(
        body={"model": model, "choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1, **usage}}
    )


def response(status="completed", output=None):
    text = {"type": "output_text", "text": "said", "annotations": []}
    message = {"type": "message", "id": "m1", "role": "assistant", "status": status, "content": [text]}
    usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
    head = {"id": "r1", "object": "response", "created_at": 1, "model": "m"}
    return Reply(body={**head, "status": status, "output": [output or message], "usage": usage})


@pytest.mark.parametrize(
    ("api", "reply", "cause"),
    [
        ("openai-chat", chat(finish="abort"), "provider-error"),
        ("openai-chat", chat(finish="model_length"), "cut-off-answer"),
        ("openai-chat", chat(finish="eos_token"), None),
        ("openai-chat", chat(finish=""), None),
        ("openai", response("incomplete"), "provider-error"),
        ("openai", response(), None),
    ],
)
def test_a_reason_to_finish_that_the_library_does_not_know(ask, server, speak, api, reply, cause):
    speak(api)
    server.script = lambda _: reply
    result = ask()
    assert (result.failure and result.failure.cause, result.result) == (cause, None if cause else "said")


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_request_whose_connection_always_breaks_uses_up_its_retries(run_flow, server, speak, api):
    """As an unreachable server, it would be sent again for ever, and each time billed."""

    async def flow(run):
        await run.agent("fine", label="first")
        await run.agent("fatal", label="second", retries=1)

    speak(api)
    server.script = lambda ask: Reply("ok", drops=ask.prompt == "fatal")
    result = run_flow(flow, max_runtime=30)
    assert (result.failure.cause, server.counts["fatal"]) == ("provider-error", 2)
    assert "broke before the answer" in result.error


@pytest.mark.parametrize(
    "reply", [Reply(drops=True), Reply(status=504), chat("no", prompt_tokens=0, completion_tokens=0)]
)
def test_a_request_that_may_be_billed_and_gives_no_count_is_charged_to_the_cap(ask, server, speak, reply):
    speak("openai-chat", more="max_output_tokens = 10_000")
    server.script = lambda _: reply
    ask({"max_tokens": 15_000}, choice=["a", "b"], retries=1)
    assert server.total == 1


def test_reasoning_that_is_only_in_the_total_is_counted(ask, server):
    server.script = lambda _: chat(total_tokens=110)
    assert ask().usage.output_tokens == 101


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        (chat(model="gpt-4o-mini", prompt_tokens_details={"cached_tokens": 8}), 1.35e-6),
        (chat(model="gpt-4o-mini", prompt_tokens_details={"cached_tokens": 50}), 1.95e-6),
        (chat(model="a-snapshot-too-new"), 1.95e-6),
    ],
)
def test_cached_tokens_are_cheaper_and_odd_counts_lose_no_answer(ask, server, monkeypatch, reply, cost):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    server.script = lambda _: reply
    result = ask(model="openai-chat:gpt-4o-mini")
    assert (result.result, result.usage.cost) == ("said", pytest.approx(cost))


def test_a_known_name_on_another_server_has_no_known_price(ask, server, speak):
    speak("openai-chat", "gpt-4o-mini")
    server.script = lambda _: chat(model="gpt-4o-mini")
    assert ask().usage.cost is None


@pytest.mark.parametrize(
    ("api", "output", "is_sent"),
    [
        ("openai-chat", {"type": "object"}, False),
        ("anthropic", dict[str, int], False),
        ("anthropic", {"type": "object", "properties": {"n": {}}}, False),
        ("anthropic", {"type": "object", "properties": {"n": {"type": "integer"}}}, True),
    ],
)
def test_a_schema_is_sent_only_if_the_provider_would_allow_what_it_allows(ask, server, speak, api, output, is_sent):
    speak(api, CLAUDE if api == "anthropic" else "m")
    server.script = lambda _: '{"n": 1}'
    assert ask(output=output).result == {"n": 1}
    assert bool(server.asks[0].body.keys() & {"response_format", "output_config"}) == is_sent


@pytest.mark.parametrize("api", ["ollama", "deepseek"])
def test_another_provider_keeps_think_tags_in_an_answer_and_its_key_at_home(ask, server, speak, monkeypatch, api):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", "of-the-provider")
    speak(api)
    server.script = lambda _: "<think>Hm.</think>Use <think>this</think> tag."
    assert ask().result == "Use <think>this</think> tag."
    assert "of-the-provider" not in str(server.asks[0].headers)


@pytest.mark.parametrize("api", ["openai-chat", "openai", "anthropic", "deepseek"])
@pytest.mark.parametrize("is_trusted", [False, True])
def test_an_accounts_headers_go_only_where_its_key_goes(ask, server, speak, monkeypatch, api, is_trusted):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "X-Gateway: ours\nAuthorization: Bearer ours")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "ours")
    speak(api, more=f'api_key_env = "{"ANTHROPIC" if api == "anthropic" else "OPENAI"}_API_KEY"' * is_trusted)
    ask(retries=0)
    assert ("ours" in str(server.asks[0].headers)) == (is_trusted and api != "deepseek")


def test_a_price_stands_beside_a_twin_that_has_none(run_flow, server, speak):
    async def flow(run):
        await run.agent("first", label="first")
        await run.agent("second", label="second", model="twin")

    twin = f'[models.twin]\napi = "openai-chat"\nname = "m"\nbase_url = "{server.url}"\n'
    speak("openai-chat", more=twin + "price = {input = 1, output = 1}")
    assert run_flow(flow).usage.unknown_cost_calls == 1


def test_a_bad_gateway_is_an_outage(ask, server, monkeypatch):
    heard = []
    monkeypatch.setattr(builtin, "meaning_of", lambda *given: heard.append(troubles.meaning_of(*given)) or heard[-1])
    server.script = lambda _: Reply(status=502)
    ask(retries=0)
    assert heard[0].kind == "unavailable"


def test_reasoning_that_also_has_a_field_of_its_own_is_left_out(ask, server):
    reply = chat("<think>Hm.</think>Yes.")
    reply.body["choices"][0]["message"]["reasoning_content"] = "Hm."
    server.script = lambda _: reply
    assert ask().result == "Yes."


def test_reasoning_goes_back_to_the_model_as_plain_text(ask, server, speak):
    speak("ollama")
    message = {"role": "assistant", "content": "c", "reasoning_content": "Weighing it."}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    server.script = lambda _: Reply(
        body={**body, "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    )
    ask(choice=["a", "b"])
    assert server.asks[1].body["messages"][2]["content"].split() == ["<think>", "Weighing", "it.", "</think>", "c"]


def test_another_providers_library_retries_nothing(ask, server, speak):
    speak("deepseek")
    server.script = lambda _: Reply(status=500)
    ask(retries=0)
    assert server.total == 1


def test_reasoning_that_is_left_out_stays_in_the_transcript(ask, fanfold, server):
    server.script = lambda _: "<think>Weighing it.</think>Yes."
    assert ask().result == "Yes."
    assert b"Weighing it." in fanfold.evidence()


def test_a_proxy_in_the_environment_is_used(ask, fanfold, server, monkeypatch):
    fanfold.write(
        "fanfold.toml", fanfold.read("fanfold.toml").replace(server.origin, f"http://127.0.0.1:{free_port()}")
    )
    monkeypatch.setenv("http_proxy", server.origin)
    monkeypatch.setenv("no_proxy", "")
    assert ask(retries=0).result == "re: hi"


def test_a_connection_is_probed_while_the_model_thinks(ask, server):
    def script(_):
        [ours] = [c for c in psutil.Process().net_connections() if c.raddr and f":{c.raddr.port}/" in server.url]
        with socket.fromfd(ours.fd, ours.family, ours.type) as copy:
            return str(bool(copy.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))

    server.script = script
    assert ask().result == "True"


@pytest.mark.parametrize("api", ["openai-chat", "openai", "anthropic"])
def test_the_shortcuts_change_nothing_that_is_sent(ask, server, speak, monkeypatch, api):
    call = {"type": "function_call", "call_id": "c1", "name": "read_file", "arguments": '{"path": "none"}'}
    turns = [response(output=call), response()] if api == "openai" else [Reply("Hm", tools=[read("none")]), "said"]
    server.script = lambda ask: turns[(ask.attempt - 1) % 2]
    speak(api)
    assert ask(tools="all").result == "said"
    for name in ("send_lists_as_they_are", "adapt_schemas_once"):
        monkeypatch.setattr(shortcuts, name, lambda _: None)
    assert ask(tools="all").result == "said"
    assert [ask.body for ask in server.asks[:2]] == [ask.body for ask in server.asks[2:]]
