"""The built-in agent, over real HTTP."""

import pytest

from orchestrator import launch, workflow
from tests.support.model_server import Reply
from tests.support.sandbox import KEY, free_port


@pytest.fixture
def ask(fanfold):
    def ask(**options):
        @workflow
        async def flow(run):
            return await run.agent("hi", label="x", **options)

        return launch(flow, project=fanfold.root)

    return ask


@pytest.fixture(params=["openai-chat", "anthropic"])
def either_api(request, fanfold, server):
    if request.param == "anthropic":
        settings = fanfold.read("fanfold.toml").replace("openai-chat", "anthropic").replace(server.url, server.origin)
        fanfold.write("fanfold.toml", settings)


def test_usage_cost_limit_key_and_the_model_that_answered(ask, fanfold, server):
    fanfold.use(server, more="price = { input = 2, output = 10.0 }\nmax_output_tokens = 77")
    result = ask()
    assert (result.usage.input_tokens, result.usage.output_tokens) == (10, 5)
    assert result.usage.cost == pytest.approx(70e-6)
    [request] = server.asks
    assert request.body.get("max_completion_tokens", request.body.get("max_tokens")) == 77
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    assert fanfold("calls", "--json").json[0]["model"] == "m-served"


def test_an_unknown_cost_is_not_zero(ask, server, either_api):
    result = ask()
    assert (result.result, result.usage.cost, result.usage.output_tokens) == ("re: hi", None, 5)


def test_a_known_model_needs_no_price(ask, fanfold, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert ask(model="anthropic:claude-haiku-4-5").usage.cost == pytest.approx(35e-6)


def test_a_providers_key_never_goes_to_another_server(ask, fanfold, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    fanfold.write("fanfold.toml", fanfold.read("fanfold.toml").replace('api_key_env = "TEST_KEY"', ""))
    assert ask().status == "completed"
    assert KEY not in str(server.asks[0].headers)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(""), "empty-answer"),
        (Reply(" \n"), "empty-answer"),
        (Reply("The first half", finish="length"), "cut-off-answer"),
        (Reply("I began, but", finish="content_filter"), "refused-answer"),
        (Reply("bad key", status=401), "provider-rejected"),
    ],
)
def test_what_is_not_an_answer(ask, server, either_api, reply, cause):
    server.script = lambda _: reply
    result = ask()
    assert (result.status, result.failure.cause, result.result, server.total) == ("failed", cause, None, 1)


def test_a_refusal_is_a_failure(ask, server):
    server.script = lambda _: Reply(None, refusal="I won't")
    assert "I won't" in ask().error


def test_transient_errors_are_retried_after_the_wait_that_the_provider_asks(ask, server, either_api):
    replies = [Reply("slow down", status=429, headers={"Retry-After": "1.0"}), Reply("oops", status=503), None]
    server.script = lambda request: replies[request.attempt - 1]
    assert ask().result == "re: hi"
    assert server.total == 3
    assert server.asks[1].at - server.asks[0].at >= 0.99


def test_a_server_that_is_not_there_is_named(ask, fanfold, server):
    url = f"http://127.0.0.1:{free_port()}/v1"
    fanfold.write("fanfold.toml", fanfold.read("fanfold.toml").replace(server.url, url))
    result = ask()
    assert (result.failure.cause, url in result.error) == ("provider-error", True)


@pytest.mark.parametrize("text", ['{"response": "bug"}', "bug", ' "bug"\n', "Bug.", '```json\n{"kind": "bug"}\n```'])
def test_a_choice_as_models_give_it(ask, server, text):
    server.script = lambda _: text
    assert (ask(choice=["bug", "question"]).result, server.total) == ("bug", 1)
    assert server.asks[0].body["response_format"]["type"] == "json_schema"


def test_a_bad_choice_gets_one_correction_in_the_same_conversation(ask, server, either_api):
    server.script = lambda request: "not a bug" if request.turn == 1 else "question"
    assert (ask(choice=["bug", "question"]).result, server.total) == ("question", 2)
    server.script = lambda _: "not a bug"
    assert (ask(choice=["bug", "question"]).failure.cause, server.total) == ("invalid-answer", 4)


@pytest.mark.parametrize("problem", ["response_format is unavailable", "Schema is too complex for compilation"])
def test_a_server_without_structured_output_still_gives_choices(ask, server, problem):
    unsupported = Reply(problem, status=400)
    server.script = lambda request: unsupported if "response_format" in request.body else "bug"
    assert ask(choice=["bug", "question"]).result == "bug"


def test_a_10_mb_answer_arrives_whole(fanfold, server, place):
    answer = "é\u2028line\r\n" * 1_000_000
    server.script = lambda _: answer
    fanfold.workflow('return await run.agent("hi", label="x")')
    assert fanfold("run", "flow.py", *place).out == answer


def test_half_a_surrogate_pair_loses_no_answer(ask, server):
    server.script = lambda _: "smile \ud83d"
    assert ask().result == "smile ?"


def test_settings_in_order_of_precedence(fanfold, server):
    fanfold.workflow('return await run.agent("hi", label="x")')
    tables = "".join(
        f'[models.{n}]\nname = "{n}"\nbase_url = "{server.url}"\n' for n in ("user", "project", "env", "flag")
    )
    fanfold.write("../home/.config/fanfold/fanfold.toml", f'model = "user"\n{tables}')
    fanfold.write("fanfold.toml", "")
    fanfold("run", "flow.py")
    (fanfold.root / "fanfold.toml").write_bytes('\ufeffmodel = "project"\r\n'.encode())
    fanfold("run", "flow.py")
    fanfold("run", "flow.py", env={"FANFOLD_MODEL": "env"})
    fanfold("run", "flow.py", "--model", "flag", env={"FANFOLD_MODEL": "env"})
    assert [request.body["model"] for request in server.asks] == ["user", "project", "env", "flag"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [("Use the <think>x</think> tag, or <think> alone.", None), ("\n<think>Hm.\n</think>\n\nThis.", "This.")],
)
def test_only_reasoning_that_opens_a_reply_is_left_out(ask, server, text, answer):
    server.script = lambda _: text
    assert ask().result == (answer or text)


def test_a_reply_with_only_what_matters_is_an_answer(ask, server):
    body = {"choices": [{"message": {"content": "bare"}}], "usage": {"prompt_tokens": 3, "completion_tokens": 1}}
    server.script = lambda _: Reply(body=body)
    result = ask()
    assert (result.result, result.usage.input_tokens) == ("bare", 3)


def test_an_error_sent_with_status_200_is_that_error(ask, server):
    server.script = lambda _: Reply(body={"error": {"message": "upstream overloaded"}})
    assert "upstream overloaded" in ask(retries=1).error
    assert server.total == 2


@pytest.mark.parametrize(("name", "field"), [("llama", "max_tokens"), ("gpt-9-test", "max_completion_tokens")])
def test_the_output_limit_goes_in_the_field_that_the_server_reads(ask, fanfold, server, name, field):
    fanfold.use(server, name, "max_output_tokens = 77")
    assert ask().error is None
    assert {name: value for name, value in server.asks[0].body.items() if name.startswith("max_")} == {field: 77}


def test_the_models_variable_never_makes_a_resume_pay_again_unasked(fanfold, server):
    fanfold.workflow('return await run.agent("hi", label="x")')
    fanfold("run", "flow.py", "--model", "local", env={"FANFOLD_MODEL": "echo"})
    assert fanfold("run", "--resume", "last", env={"FANFOLD_MODEL": "echo"}).out == "re: hi\n"
    fanfold("run", "flow.py", env={"FANFOLD_MODEL": "echo"})
    assert fanfold("run", "--resume", "last").out == "hi\n"
    assert "pay again for 1" in fanfold("run", "--resume", "last", env={"FANFOLD_MODEL": "local"}, code=2).err
    assert server.total == 1
