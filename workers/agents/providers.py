"""pydantic-ai's model layer: making a client, and what its requests take and cost."""

import inspect
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from msgspec.structs import replace
from pydantic_ai import exceptions, models
from pydantic_ai.messages import ModelResponse
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from evidence.records import Usage
from evidence.work import Effort, Model
from workers.agents import shortcuts
from workers.agents.answers import names_every_field
from workers.agents.connections import TIMEOUT, on_aiohttp
from workers.agents.models import ACCOUNT_VARIABLES, KEY_VARIABLES, gets_account
from workers.agents.prices import cost_of
from workers.agents.replies import NO_THINKING_TAGS
from workers.context import Failed


@dataclass
class Client:
    model: models.Model
    settings: ModelSettings = field(default_factory=ModelSettings)
    closer: Callable[[], Awaitable[None]] | None = None
    takes_schemas: bool = True
    has_known_price: bool = True
    thinks_in_text: bool = True

    async def close(self) -> None:
        if self.closer:
            await self.closer()

    def effort_settings(self, effort: Effort) -> ModelSettings:
        """pydantic-ai drops the effort for a model that it doesn't know to think, as on most local servers."""
        if self.model.system == "openai" and not self.model.profile.get("supports_thinking"):
            return cast(ModelSettings, {"openai_reasoning_effort": "none" if effort == "off" else effort})
        return ModelSettings(thinking=False if effort == "off" else effort)

    def structured_output(self, schema: dict[str, Any] | None) -> models.ModelRequestParameters | None:
        """None if the provider can't hold its answers to this schema. The instructions then stand alone."""
        if schema is None or not self.takes_schemas or not names_every_field(schema):
            return None
        output = OutputObjectDefinition(schema, name="answer")
        parameters = models.ModelRequestParameters(output_mode="native", output_object=output)
        try:
            self.model.prepare_request(None, parameters)
        except Exception:  # each provider's rewriting of a schema fails in a way of its own
            return None
        return parameters

    def usage_of(self, response: ModelResponse, model: Model) -> Usage:
        used = response.usage
        return Usage(used.input_tokens, used.output_tokens, self._cost(response, model))

    def _cost(self, response: ModelResponse, model: Model) -> float | None:
        if not model.price:
            if not self.has_known_price:
                return None
            # The response's own price knows of cached tokens, but its counts may not add up, or its model be too new.
            with suppress(LookupError, ValueError):
                return float(response.cost().total_price)
        return cost_of(model, response.usage.input_tokens, response.usage.output_tokens)


def connect(model: Model, key: str | None) -> Client:
    """The SDKs' retries are off: each request is ours to count."""
    try:
        client = _of_own_sdk(model, key or "none") if model.api in KEY_VARIABLES else _of_other_provider(model, key)
    except (ImportError, TypeError, exceptions.UserError) as error:
        raise Failed("model-unavailable", f"Can't use {model.api}:{model.name}: {error}") from None
    if not gets_account(model, KEY_VARIABLES.get(model.api)):
        _forget_account(getattr(client.model, "client", None))
    client.model.profile["thinking_tags"] = NO_THINKING_TAGS
    shortcuts.adapt_schemas_once(client.model)
    client.takes_schemas = bool(client.model.profile.get("supports_json_schema_output"))
    # Models that differ only in their price share a client.
    client.has_known_price = not model.base_url or cost_of(replace(model, price=None), 0, 0) is not None
    client.thinks_in_text = bool(model.base_url) or model.api not in KEY_VARIABLES
    return client


def _forget_account(sdk: Any) -> None:
    """OpenAI's SDK and Anthropic's take these from the environment, and have no option against it."""
    if hasattr(sdk, "_custom_headers"):
        lines = (line for variable in ACCOUNT_VARIABLES for line in os.environ.get(variable, "").split("\n"))
        names = {line.partition(":")[0].strip() for line in lines}
        sdk._custom_headers = {name: value for name, value in sdk._custom_headers.items() if name not in names}
        sdk.organization = sdk.project = None


def _of_own_sdk(model: Model, key: str) -> Client:
    options: dict[str, Any] = {"api_key": key, "base_url": model.base_url, "max_retries": 0, "timeout": TIMEOUT}
    if model.api == "anthropic":
        import anthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        claude = anthropic.AsyncAnthropic(http_client=on_aiohttp(anthropic.DefaultAioHttpClient), **options)
        shortcuts.send_lists_as_they_are(claude.beta.messages)
        return Client(
            AnthropicModel(model.name, provider=AnthropicProvider(anthropic_client=claude)), closer=claude.close
        )
    import openai
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from workers.agents.openai_chat import chat_model

    sdk = openai.AsyncOpenAI(http_client=on_aiohttp(openai.DefaultAioHttpClient), **options)
    provider = OpenAIProvider(openai_client=sdk)
    if model.api == "openai-chat":
        shortcuts.send_lists_as_they_are(sdk.chat.completions)
        return Client(chat_model(model, provider), closer=sdk.close)
    shortcuts.send_lists_as_they_are(sdk.responses)
    return Client(OpenAIResponsesModel(model.name, provider=provider), closer=sdk.close)


def _of_other_provider(model: Model, key: str | None) -> Client:
    """With no key at all, it would send the provider's own to another server."""
    kind, closer = infer_provider_class(model.api), None
    wanted = {"api_key": key or (model.base_url and "none"), "base_url": model.base_url}
    given: dict[str, Any] = {name: value for name, value in wanted.items() if value}
    if "openai_client" in inspect.signature(kind).parameters:
        import openai

        given["http_client"] = on_aiohttp(openai.DefaultAioHttpClient)
        closer = given["http_client"].aclose
    found = models.infer_model(f"{model.api}:{model.name}", lambda _: kind(**given))
    sdk: Any = getattr(found, "client", None)
    if hasattr(sdk, "max_retries"):
        sdk.max_retries = 0  # as a setting, each request would copy the client, and read the environment again
        return Client(found, closer=closer)
    return Client(found, ModelSettings(max_retries=0), closer)
