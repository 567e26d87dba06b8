"""The built-in agent: one conversation with a model, and its use of tools."""

import asyncio
import json
from itertools import chain, repeat

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ContentFilterError, ModelAPIError, OutputTokenLimitExceeded
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from evidence.estimates import FRAME_TOKENS, PREAMBLE_TOKENS, most_tokens
from evidence.records import Trouble, Usage
from evidence.work import AgentWork
from workers.agents import answers
from workers.agents.providers import Client, may_be_billed, status_of, trouble_of
from workers.context import Context, Failed
from workers.tools.tool import Scope, Tool, use_tools

_CUT_OFF = "The answer was cut off at the token limit. Raise the model's max_output_tokens, or ask for less."
_NOT_RUN = "Error: a tool was unavailable, so this one didn't run. You may ask for it again."


class BuiltinAgent:
    def __init__(self, work: AgentWork, client: Client, tools: list[Tool], context: Context) -> None:
        self._work = work
        self._client = client
        self._tools = {tool.name: tool for tool in tools}
        self._context = context
        self._scope = Scope(context)
        self._definitions = [tool.definition for tool in tools]
        # Many servers hold every reply to a schema that they are sent, which leaves no way to call a tool.
        self._schema = answers.schema_of(work) if client.takes_schemas and not tools else None
        self._messages: list[ai.ModelMessage] = []
        self._most_input = sum(tool.most_tokens for tool in tools) + (PREAMBLE_TOKENS if tools else 0)
        self._most_input += most_tokens(json.dumps(self._schema)) if self._schema else 0
        if before := context.request.continues:
            self._messages = ai.ModelMessagesTypeAdapter.validate_json(before.state)
            self._most_input += most_tokens(before.state)

    async def turn(self, text: str) -> str:
        if not self._messages:
            system = answers.system_prompt(self._work)
            self._say([*([ai.SystemPromptPart(system)] if system else []), ai.UserPromptPart(text)])
        elif isinstance(last := self._messages[-1], ai.ModelResponse) and not last.tool_calls:
            self._say([ai.UserPromptPart(text)])
        while True:
            last = self._messages[-1]
            if isinstance(last, ai.ModelRequest):
                self._context.count_turn()
                self._hear(await self._next_response())
            elif last.tool_calls:
                await self._use_tools(last.tool_calls)
            else:
                return _text_of(last)

    def state(self) -> str | None:
        return ai.ModelMessagesTypeAdapter.dump_json(self._messages).decode() if len(self._messages) > 1 else None

    def _say(self, parts: list[ai.SystemPromptPart | ai.UserPromptPart | ai.ToolReturnPart]) -> None:
        self._messages.append(ai.ModelRequest(parts))
        self._most_input += sum(most_tokens(str(part.content)) for part in parts)

    def _hear(self, response: ai.ModelResponse) -> None:
        text = _text_of(response)
        failure = _shortfall(response, text)
        if text and (failure or response.tool_calls):
            self._context.transcribe("assistant", text)
        if failure:
            raise failure
        self._messages.append(response)
        used = response.usage
        if not used.unmeasured_requests:
            self._most_input = used.input_tokens
        said = "".join([text, *(call.args_as_json_str() for call in response.tool_calls)])
        self._most_input += max(used.output_tokens, most_tokens(said)) + FRAME_TOKENS * len(response.parts)

    async def _use_tools(self, calls: list[ai.ToolCallPart]) -> None:
        wanted = [(c.tool_name, c.args if isinstance(c.args, str) else c.args_as_json_str()) for c in calls]
        results: list[str] = []
        try:
            await use_tools(self._tools, wanted, self._scope, results)
        finally:
            if results:  # also after a failure, or a conversation that goes on would run them again
                answered = zip(calls, chain(results, repeat(_NOT_RUN)), strict=False)
                self._say([ai.ToolReturnPart(call.tool_name, text, call.tool_call_id) for call, text in answered])

    async def _next_response(self) -> ai.ModelResponse:
        trouble: Trouble | None = None
        while True:
            await self._context.admit(self._most_input, trouble)
            try:
                return await self._request()
            except ModelAPIError as error:
                if may_be_billed(error):
                    self._count_unmeasured()
                if self._schema and _rejects_schemas(error):
                    # One odd schema says nothing about the server. A refused choice does.
                    self._client.takes_schemas = self._client.takes_schemas and not self._work.choice
                    self._schema = trouble = None
                else:
                    trouble = trouble_of(error, self._client)

    async def _request(self) -> ai.ModelResponse:
        client, context, work = self._client, self._context, self._work
        settings = client.settings.copy()
        if work.model.max_output_tokens:
            settings["max_tokens"] = work.model.max_output_tokens
        if work.effort:
            settings.update(client.effort_settings(work.effort))
        parameters = ModelRequestParameters(function_tools=self._definitions)
        if self._schema:
            output = OutputObjectDefinition(self._schema, name="answer")
            parameters = ModelRequestParameters(output_mode="native", output_object=output)
        try:
            response = await model_request(
                client.model, self._messages, model_settings=settings, model_request_parameters=parameters
            )
        except (asyncio.CancelledError, ContentFilterError, OutputTokenLimitExceeded) as error:
            self._count_unmeasured()
            if isinstance(error, ContentFilterError):
                raise Failed("refused-answer", str(error)) from None
            if isinstance(error, OutputTokenLimitExceeded):
                raise Failed("cut-off-answer", _CUT_OFF) from None
            raise
        if response.usage.unmeasured_requests:
            self._count_unmeasured()
        else:
            context.usage += client.usage_of(response, work.model)
        context.model = response.model_name
        return response

    def _count_unmeasured(self) -> None:
        """The provider may bill for the request, and will never say how much."""
        context = self._context
        context.usage += Usage(cost=None)
        most = Usage(self._most_input, self._work.model.max_output_tokens or 0, None)
        context.assumed = (context.assumed or Usage()) + most


def _text_of(response: ai.ModelResponse) -> str:
    return "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))


def _shortfall(response: ai.ModelResponse, text: str) -> Failed | None:
    details = response.provider_details or {}
    if response.finish_reason == "length":
        return Failed("cut-off-answer", _CUT_OFF)
    if response.finish_reason == "content_filter":
        return Failed("refused-answer", f"The model refused to answer. {details.get('refusal') or ''}".strip())
    if response.finish_reason == "error" or response.state != "complete":
        return Failed("provider-error", f"The provider didn't finish the answer: {details.get('finish_reason')}.")
    if not text.strip() and not response.tool_calls:
        return Failed("empty-answer", "The model gave an empty answer.")
    return None


def _rejects_schemas(error: ModelAPIError) -> bool:
    """Some OpenAI-compatible servers have no structured output. The instructions then stand alone."""
    return status_of(error) in (400, 422) and any(word in str(error.body) for word in ("response_format", "schema"))
