"""OpenAI's chat API, as the servers that imitate it speak it."""

import re
from urllib.parse import urlsplit

from openai import AsyncOpenAI
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider

from evidence.work import Model
from workers.agents.prices import is_count

_OPENAIS_OWN = re.compile(r"(.*/)?(gpt-[4-9]|o\d)")


class CompatibleChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """An answer has been paid for by now, so fields that nobody reads must not lose it."""
        if not response.choices and (error := getattr(response, "error", None)):
            code = error.get("code") if isinstance(error, dict) else None
            raise ModelHTTPError(code if isinstance(code, int) and 400 <= code < 600 else 500, self.model_name, error)
        response.id, response.object, response.created = str(response.id or ""), "chat.completion", 0
        response.model = response.model or self.model_name
        for choice in response.choices or ():
            choice.index, choice.finish_reason = choice.index or 0, choice.finish_reason or "stop"
            if message := choice.message:
                message.role = "assistant"
        response.usage = _counted(response.usage)
        return super().validate_completion(response)


def _counted(usage: CompletionUsage | None) -> CompletionUsage | None:
    if not isinstance(usage, CompletionUsage) or not all(map(is_count, (usage.prompt_tokens, usage.completion_tokens))):
        return None
    # Gemini and Grok bill for reasoning, and count it only in the total.
    total = usage.total_tokens if is_count(usage.total_tokens) else 0
    usage.completion_tokens = max(usage.completion_tokens, total - usage.prompt_tokens)
    usage.total_tokens = usage.prompt_tokens + usage.completion_tokens
    return usage


def chat_model(model: Model, provider: Provider[AsyncOpenAI]) -> OpenAIChatModel:
    """Ollama and others ignore max_completion_tokens, and OpenAI's own newer models refuse max_tokens."""
    host = urlsplit(model.base_url or "https://api.openai.com").hostname or ""
    is_openai = host.endswith(("openai.com", "azure.com")) or bool(_OPENAIS_OWN.match(model.name))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    return CompatibleChatModel(model.name, provider=provider, profile=profile)
