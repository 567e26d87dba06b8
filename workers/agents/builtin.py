"""The built-in agent: one conversation with a model, and its use of tools."""

import asyncio
import json
import traceback
from itertools import chain, repeat

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ContentFilterError, ModelAPIError, OutputTokenLimitExceeded
from pydantic_ai.models import ModelRequestParameters

from evidence.estimates import FRAME_TOKENS, PREAMBLE_TOKENS, most_tokens
from evidence.records import Trouble, Usage
from evidence.work import AgentWork
from workers.agents import answers, failures, replies
from workers.agents.providers import Client
from workers.agents.troubles import may_be_billed, meaning_of, rejects_schemas
from workers.context import Context, Failed
from workers.tools.tool import Scope, Tool, use_tools

_NOT_RUN = "Error: a tool was unavailable, so this one didn't run. You may ask for it again."


class BuiltinAgent:
    def __init__(self, work: AgentWork, client: Client, tools: list[Tool], context: Context) -> None:
        self._work = work
        self._client = client
        self._tools = {tool.name: tool for tool in tools}
        self._context = context
        self._scope = Scope(context)
        self._plain = ModelRequestParameters(function_tools=[tool.definition for tool in tools])
        # Many servers hold every reply to a schema that they are sent, which leaves no way to call a tool.
        schema = None if tools else answers.schema_of(work)
        self._structured = client.structured_output(schema)
        self._messages: list[ai.ModelMessage] = []
        self._most_input = sum(tool.most_tokens for tool in tools) + (PREAMBLE_TOKENS if tools else 0)
        self._most_input += most_tokens(json.dumps(schema)) if self._structured else 0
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
                return replies.text_of(last)

    def state(self) -> str | None:
        return ai.ModelMessagesTypeAdapter.dump_json(self._messages).decode() if len(self._messages) > 1 else None

    def _say(self, parts: list[ai.SystemPromptPart | ai.UserPromptPart | ai.ToolReturnPart]) -> None:
        self._messages.append(ai.ModelRequest(parts))
        self._most_input += sum(most_tokens(str(part.content)) for part in parts)

    def _hear(self, response: ai.ModelResponse) -> None:
        replies.make_storable(response)
        if self._client.thinks_in_text and (thought := replies.take_out_thought(response)):
            self._context.transcribe("reasoning", thought)
        text, failure = replies.text_of(response), replies.shortfall(response)
        if text and (failure or response.tool_calls):
            self._context.transcribe("assistant", text)
        if failure:
            raise failure
        self._messages.append(response)
        used = response.usage if replies.is_measured(response) else Usage()
        self._most_input = used.input_tokens or self._most_input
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
                if self._structured and rejects_schemas(error):
                    # One odd schema says nothing about the server. A refused choice does.
                    self._client.takes_schemas = self._client.takes_schemas and not self._work.choice
                    self._structured = trouble = None
                elif isinstance(meaning := meaning_of(error, self._client.model.base_url), Failed):
                    raise meaning from None
                else:
                    trouble = meaning

    async def _request(self) -> ai.ModelResponse:
        client, context, work = self._client, self._context, self._work
        settings = client.settings.copy()
        if work.model.max_output_tokens:
            settings["max_tokens"] = work.model.max_output_tokens
        if work.effort:
            settings.update(client.effort_settings(work.effort))
        parameters = self._structured or self._plain
        try:
            response = await model_request(
                client.model, self._messages, model_settings=settings, model_request_parameters=parameters
            )
        except ModelAPIError:
            raise
        except asyncio.CancelledError:
            self._count_unmeasured()
            raise
        except Exception as error:
            self._count_unmeasured()
            if isinstance(error, ContentFilterError):
                raise failures.refused(str(error)) from None
            if isinstance(error, OutputTokenLimitExceeded):
                raise failures.cut_off() from None
            context.transcribe("error", traceback.format_exc())  # a reply of an odd shape can raise anything
            raise Failed("provider-error", f"The provider's library failed: {error!r}") from None
        if replies.is_measured(response):
            context.usage += client.usage_of(response, work.model)
        else:
            self._count_unmeasured()
        context.model = context.redactor.text(str(response.model_name or work.model.name))
        return response

    def _count_unmeasured(self) -> None:
        """The provider may bill for the request, and will never say how much."""
        context = self._context
        context.usage += Usage(cost=None)
        most = Usage(self._most_input, self._work.model.max_output_tokens or 0, None)
        context.assumed = (context.assumed or Usage()) + most
