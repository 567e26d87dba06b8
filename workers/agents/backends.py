"""What every back end of an agent does, and which one a model names."""

import asyncio
import importlib
from typing import Protocol

from evidence.work import PROGRAMS, AgentWork
from workers.agents.echo import Echo
from workers.agents.models import connect_model
from workers.context import Context


class Backend(Protocol):
    """One conversation. It begins from `context.request.continues`, if there is one.

    It calls `context.admit` before each request or process, and `context.begin_effect` before it may change anything.
    """

    async def turn(self, text: str) -> str:
        """Says `text`, and returns the model's whole reply once it has stopped using tools. Raises Failed."""

    def state(self) -> str | None:
        """After a failure between two steps: what another execution needs to go on, if that is possible."""


class ProgramBackend(Protocol):
    """A module of `workers.agents.programs`."""

    def refusal(self, work: AgentWork) -> str | None:
        """Why it can't do this work as asked, with the remedy."""

    def begin(self, work: AgentWork, context: Context) -> Backend: ...


def _program(api: str) -> ProgramBackend:
    return importlib.import_module(f"workers.agents.programs.{api.replace('-', '_')}")


def refusal(work: AgentWork) -> str | None:
    if work.ask and work.model.api in PROGRAMS:
        return f"The {work.model.api} back end can't ask the operator. Use await_operator between two calls instead."
    return _program(work.model.api).refusal(work) if work.model.api in PROGRAMS else None


async def begin(work: AgentWork, context: Context) -> Backend:
    model = work.model
    if model.api == "echo":
        return Echo(work, context)
    if model.api in PROGRAMS:
        return _program(model.api).begin(work, context)
    identity = (model.api, model.name, model.base_url, model.api_key_env)
    client = await context.clients.get(identity, lambda: asyncio.to_thread(connect_model, model))
    from workers.agents.builtin import BuiltinAgent
    from workers.tools.toolbox import tools_for

    return BuiltinAgent(work, client, await tools_for(work, context), context)
