"""pydantic-ai's model layer: making a client, and translating its errors and usage."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions, models
from pydantic_ai.messages import ModelResponse
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from evidence.records import Trouble, Usage
from evidence.work import Effort, Model
from workers.agents.models import KEY_VARIABLES
from workers.context import Failed

# The run's concurrency is the limit on connections. The SDKs' own, 1,000 with 100 kept, would be a hidden one.
_CONNECTIONS = httpx2.Limits(max_connections=100_000, max_keepalive_connections=100_000, keepalive_expiry=5)
# The SDKs' own 10 minutes would cut off a long answer that is still being paid for.
_TIMEOUT = httpx2.Timeout(None, connect=30)


@dataclass
class Client:
    model: models.Model
    settings: ModelSettings = field(default_factory=ModelSettings)
    closer: Callable[[], Awaitable[None]] | None = None
    takes_schemas: bool = True
    has_known_price: bool = True

    async def close(self) -> None:
        if self.closer:
            await self.closer()

    def effort_settings(self, effort: Effort) -> ModelSettings:
        """pydantic-ai drops the effort for a model that it doesn't know to think, as on most local servers."""
        if self.model.system == "openai" and not self.model.profile.get("supports_thinking"):
            return cast(ModelSettings, {"openai_reasoning_effort": "none" if effort == "off" else effort})
        return ModelSettings(thinking=False if effort == "off" else effort)

    def usage_of(self, response: ModelResponse, model: Model) -> Usage:
        used = response.usage
        return Usage(used.input_tokens, used.output_tokens, self._cost(response, model))

    def _cost(self, response: ModelResponse, model: Model) -> float | None:
        used = response.usage
        if model.price:
            return model.price.of(used.input_tokens, used.output_tokens)
        if self.has_known_price:
            try:
                return float(response.cost().total_price)
            except LookupError:
                self.has_known_price = False  # the search is slow, and would fail again
        return None


def connect(model: Model, key: str | None) -> Client:
    """The SDKs' retries are off: each request is ours to count."""
    try:
        if model.api in KEY_VARIABLES:
            sdk, provider = _provider_on_aiohttp(model, key or "none")
            client = Client(_model_on(provider, model), closer=sdk.close)
        else:
            given = {name: value for name, value in (("api_key", key), ("base_url", model.base_url)) if value}
            found = models.infer_model(f"{model.api}:{model.name}", lambda api: infer_provider_class(api)(**given))
            client = Client(found, ModelSettings(max_retries=0))
    except (ImportError, TypeError, exceptions.UserError) as error:
        raise Failed("model-unavailable", f"Can't use {model.api}:{model.name}: {error}") from None
    client.takes_schemas = bool(client.model.profile.get("supports_json_schema_output"))
    return client


def _model_on(provider: Provider[Any], model: Model) -> models.Model:
    if model.api != "openai-chat":
        return models.infer_model(f"{model.api}:{model.name}", lambda _: provider)
    from workers.agents.openai_chat import chat_model

    return chat_model(model, provider)


def _provider_on_aiohttp(model: Model, key: str) -> tuple[Any, Provider[Any]]:
    """With hundreds of requests in flight, aiohttp costs a fraction of the CPU of the SDKs' default transport."""
    options: dict[str, Any] = {"api_key": key, "base_url": model.base_url, "max_retries": 0, "timeout": _TIMEOUT}
    if model.api == "anthropic":
        import anthropic
        from pydantic_ai.providers.anthropic import AnthropicProvider

        claude = anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient(limits=_CONNECTIONS), **options)
        return claude, AnthropicProvider(anthropic_client=claude)
    import openai
    from pydantic_ai.providers.openai import OpenAIProvider

    sdk = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient(limits=_CONNECTIONS), **options)
    return sdk, OpenAIProvider(openai_client=sdk)


def status_of(error: exceptions.ModelAPIError) -> int | None:
    return error.status_code if isinstance(error, exceptions.ModelHTTPError) else None


def trouble_of(error: exceptions.ModelAPIError, client: Client) -> Trouble:
    """For an error that may pass. Any other raises Failed."""
    status, wait = status_of(error) or 0, error.retry_after
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return Trouble("quota", str(error), wait)
    if status == 429 and "request too large" in str(error).casefold():  # more than a whole minute's tokens
        raise Failed("provider-rejected", str(error)) from None
    if isinstance(error, exceptions.ModelRateLimitError) or status == 429:
        return Trouble("rate-limit", str(error), wait)
    if isinstance(error, exceptions.ModelConnectionError):
        message = f"No answer from {client.model.base_url}: {error} Check that it is running."
        return Trouble("unavailable" if may_be_billed(error) else "unreachable", message, wait)
    if isinstance(error, exceptions.ModelUnavailableError) or status in (502, 503, 529):
        return Trouble("unavailable", str(error), wait)
    if isinstance(error, exceptions.ModelServerError) or status in (408, 409) or status >= 500:
        return Trouble("error", str(error), wait)
    if isinstance(error, exceptions.ModelEmptyResponseError):
        raise Failed("empty-answer", "The model gave an empty answer.") from None
    raise Failed("provider-rejected" if 400 <= status < 500 else "provider-error", str(error)) from None


def may_be_billed(error: exceptions.ModelAPIError) -> bool:
    """The request may have been served, though no usage came back."""
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    return error.in_stream or status_of(error) in (None, 200)
