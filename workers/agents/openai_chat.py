"""OpenAI's chat API, as the servers that imitate it speak it."""

import re
from urllib.parse import urlsplit

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletion
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider

from evidence.work import Model

# pydantic-ai would take <think> out wherever it stands, also from an answer that is about that tag.
_NO_TAGS = ("\0<think>", "</think>\0")
_OPENING_THOUGHT = re.compile(r"\s*<think>.*?</think>\s*", re.DOTALL)
_OPENAIS_OWN = re.compile(r"(.*/)?(gpt-[4-9]|o\d)")


class CompatibleChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """An answer has been paid for by now, so fields that nobody reads must not lose it."""
        if not response.choices and (error := getattr(response, "error", None)):
            code = error.get("code") if isinstance(error, dict) else None
            raise ModelHTTPError(code if isinstance(code, int) and 400 <= code < 600 else 500, self.model_name, error)
        response.id, response.object = response.id or "", "chat.completion"
        response.model = response.model or self.model_name
        for choice in response.choices or ():
            choice.index = choice.index or 0
            if message := choice.message:
                message.role = "assistant"
                if isinstance(message.content, str) and (thought := _OPENING_THOUGHT.match(message.content)):
                    message.content = message.content[thought.end() :]
        if usage := response.usage:
            counts: tuple[int | None, ...] = (usage.prompt_tokens, usage.completion_tokens)
            usage.total_tokens = sum(filter(None, counts))
            response.usage = None if None in counts else usage
        return super().validate_completion(response)


def chat_model(model: Model, provider: Provider[AsyncOpenAI]) -> OpenAIChatModel:
    """Ollama and others ignore max_completion_tokens, and OpenAI's own newer models refuse max_tokens."""
    host = urlsplit(model.base_url or "https://api.openai.com").hostname or ""
    is_openai = host.endswith(("openai.com", "azure.com")) or bool(_OPENAIS_OWN.match(model.name))
    profile = OpenAIModelProfile(thinking_tags=_NO_TAGS, openai_chat_supports_max_completion_tokens=is_openai)
    return CompatibleChatModel(model.name, provider=provider, profile=profile)
