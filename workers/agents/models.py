"""A worker's model clients. They last as long as its event loop, and are never shared with another."""

import asyncio
import importlib
import os
from typing import TYPE_CHECKING, Any

from evidence.records import AgentWork, Model
from workers.context import Context, Failed

if TYPE_CHECKING:
    from workers.agents.providers import Client

# The APIs that Fanfold installs a client for, and where each one's key is by default.
KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
}


def quiet_libraries() -> None:
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")


def key_variable(model: Model) -> str | None:
    """A provider's own key never goes to another server unless the settings name it."""
    return model.api_key_env or (None if model.base_url else KEY_VARIABLES.get(model.api))


def missing_key(model: Model) -> str | None:
    """The message, if this process lacks the model's key."""
    variable = key_variable(model)
    if variable is None or os.environ.get(variable, "").strip():
        return None
    return f"The model {model.name} needs a key in ${variable}. Set that variable where its calls execute."


def is_known_api(api: str) -> bool:
    if api in KEY_VARIABLES:
        return True
    quiet_libraries()
    from pydantic_ai.providers import infer_provider_class

    try:
        infer_provider_class(api)
    except ValueError:
        return False
    except ImportError:
        pass  # workers may have the package that this machine lacks
    return True


class ModelClients:
    def __init__(self) -> None:
        self._clients: dict[tuple[str | None, ...], asyncio.Future[Client]] = {}

    async def converse(self, work: AgentWork, context: Context) -> Any:
        model = work.model
        identity = (model.api, model.name, model.base_url, model.api_key_env)
        if identity not in self._clients:
            # Importing a provider's library takes seconds, in which other calls must go on.
            self._clients[identity] = asyncio.ensure_future(asyncio.to_thread(_connect, model))
        connecting = self._clients[identity]
        client = connecting.result() if connecting.done() else await asyncio.shield(connecting)
        from workers.agents.builtin import converse

        return await converse(work, client, context)

    async def close(self) -> None:
        for connecting in self._clients.values():
            if not connecting.done():
                connecting.cancel()
            elif connecting.exception() is None:
                await connecting.result().close()


def _connect(model: Model) -> "Client":
    if message := missing_key(model):
        raise Failed("model-unavailable", message)
    quiet_libraries()
    importlib.import_module("workers.agents.builtin")
    from workers.agents.providers import connect

    variable = key_variable(model)
    return connect(model, os.environ[variable].strip() if variable else None)
