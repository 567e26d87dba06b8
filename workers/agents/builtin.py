"""The built-in agent: one conversation with a model."""

import asyncio
import random
from typing import Any

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ContentFilterError, ModelAPIError, OutputTokenLimitExceeded
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, SystemPromptPart, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from evidence.records import AgentWork, Usage
from workers.agents import answers
from workers.agents.providers import Client, failure_of, is_transient, status_of
from workers.context import Context, Failed

RETRIES = 4
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 120.0
_CUT_OFF = "The answer was cut off at the token limit. Raise the model's max_output_tokens, or ask for less."


async def converse(work: AgentWork, client: Client, context: Context) -> Any:
    return await _Conversation(work, client, context).answer()


class _Conversation:
    def __init__(self, work: AgentWork, client: Client, context: Context) -> None:
        self._work = work
        self._client = client
        self._context = context
        self._schema = answers.schema_of(work)
        self._send_schema = self._schema is not None and client.takes_schemas
        system = [SystemPromptPart(answers.instructions_for(work))] if self._schema else []
        self._messages: list[ModelMessage] = [ModelRequest([*system, UserPromptPart(work.prompt)])]

    async def answer(self) -> Any:
        corrected = False
        while True:
            text = self._whole_text(await self._next_turn())
            try:
                return answers.accept(self._work, text)
            except answers.InvalidAnswer as problem:
                self._context.transcribe("assistant", text)
                if corrected:
                    raise Failed("invalid-answer", f"{problem} A correction didn't help.") from None
                corrected = True
                correction = f"{problem} {answers.instructions_for(self._work)}"
            self._context.transcribe("user", correction)
            self._messages.append(ModelRequest([UserPromptPart(correction)]))

    async def _next_turn(self) -> ModelResponse:
        retries = 0
        while True:
            try:
                response = await self._request()
            except ModelAPIError as error:
                if self._send_schema and _rejects_schemas(error):
                    self._send_schema = self._client.takes_schemas = False
                    continue
                if retries == RETRIES or not is_transient(error):
                    raise failure_of(error, self._client) from None
                wait = max(error.retry_after or 0, _FIRST_WAIT_SECONDS * 2**retries * random.uniform(0.5, 1.0))
                wait = min(wait, _LONGEST_WAIT_SECONDS)
                retries += 1
                self._context.transcribe("error", f"{error}\nTrying again in {wait:.1f} s.")
                await asyncio.sleep(wait)
            else:
                self._messages.append(response)
                return response

    async def _request(self) -> ModelResponse:
        client, context, model = self._client, self._context, self._work.model
        settings = client.settings.copy()
        if model.max_output_tokens:
            settings["max_tokens"] = model.max_output_tokens
        parameters = ModelRequestParameters()
        if self._send_schema and self._schema:
            output = OutputObjectDefinition(self._schema, name="answer")
            parameters = ModelRequestParameters(output_mode="native", output_object=output)
        try:
            response = await model_request(
                client.model, self._messages, model_settings=settings, model_request_parameters=parameters
            )
        except asyncio.CancelledError:
            context.usage += Usage(cost=None)  # the provider may bill for it, and will never say how much
            raise
        except ContentFilterError as error:
            raise Failed("refused-answer", str(error)) from None
        except OutputTokenLimitExceeded:
            raise Failed("cut-off-answer", _CUT_OFF) from None
        context.usage += client.usage_of(response, model)
        context.model = response.model_name
        return response

    def _whole_text(self, response: ModelResponse) -> str:
        text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
        if failure := _shortfall(response, text):
            if text:
                self._context.transcribe("assistant", text)
            raise failure
        return text


def _shortfall(response: ModelResponse, text: str) -> Failed | None:
    details = response.provider_details or {}
    if response.finish_reason == "length":
        return Failed("cut-off-answer", _CUT_OFF)
    if response.finish_reason == "content_filter":
        return Failed("refused-answer", f"The model refused to answer. {details.get('refusal') or ''}".strip())
    if response.finish_reason == "error" or response.state != "complete":
        return Failed("provider-error", f"The provider didn't finish the answer: {details.get('finish_reason')}.")
    if not text.strip():
        return Failed("empty-answer", "The model gave an empty answer.")
    return None


def _rejects_schemas(error: ModelAPIError) -> bool:
    """Some OpenAI-compatible servers have no structured output. The instructions then stand alone."""
    return status_of(error) in (400, 422) and any(word in str(error.body) for word in ("response_format", "schema"))
