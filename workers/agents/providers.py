"""pydantic-ai's model layer: making a client, and translating its errors and usage."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import httpx2
from pydantic_ai import exceptions, models
from pydantic_ai.messages import ModelResponse
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from evidence.records import Model, Usage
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

    def usage_of(self, response: ModelResponse, model: Model) -> Usage:
        used = response.usage
        return Usage(used.input_tokens, used.output_tokens, self._cost(response, model))

    def _cost(self, response: ModelResponse, model: Model) -> float | None:
        used = response.usage
        if used.unmeasured_requests:
            return None
        if model.price:
            return (used.input_tokens * model.price.input + used.output_tokens * model.price.output) / 1e6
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
            client = Client(models.infer_model(f"{model.api}:{model.name}", lambda _: provider), closer=sdk.close)
        else:
            given = {name: value for name, value in (("api_key", key), ("base_url", model.base_url)) if value}
            found = models.infer_model(f"{model.api}:{model.name}", lambda api: infer_provider_class(api)(**given))
            client = Client(found, ModelSettings(max_retries=0))
    except (ImportError, TypeError, exceptions.UserError) as error:
        raise Failed("model-unavailable", f"Can't use {model.api}:{model.name}: {error}") from None
    client.takes_schemas = bool(client.model.profile.get("supports_json_schema_output"))
    return client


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


def is_transient(error: exceptions.ModelAPIError) -> bool:
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return False
    status = status_of(error)
    passing = (
        exceptions.ModelConnectionError,
        exceptions.ModelRateLimitError,
        exceptions.ModelServerError,
        exceptions.ModelUnavailableError,
    )
    return isinstance(error, passing) or (status is not None and (status in (408, 409, 429) or status >= 500))


def failure_of(error: exceptions.ModelAPIError, client: Client) -> Failed:
    if isinstance(error, exceptions.ModelEmptyResponseError):
        return Failed("empty-answer", "The model gave an empty answer.")
    if isinstance(error, exceptions.ModelConnectionError):
        return Failed("provider-error", f"No answer from {client.model.base_url}: {error} Check that it is running.")
    rejected = not is_transient(error) and 400 <= (status_of(error) or 0) < 500
    return Failed("provider-rejected" if rejected else "provider-error", str(error))
