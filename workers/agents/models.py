"""Models' APIs and keys, without the cost of importing their libraries."""

import gc
import importlib
import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from evidence.work import PROGRAMS, Model
from workers.context import Failed

if TYPE_CHECKING:
    from workers.agents.providers import Client

# The APIs that Fanfold installs a client for, and where each one's key is by default.
KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
}

# What the providers' SDKs send along with a key, to whichever server they are given.
ACCOUNT_VARIABLES = {
    "OPENAI_CUSTOM_HEADERS": "OPENAI_API_KEY",
    "OPENAI_ORG_ID": "OPENAI_API_KEY",
    "OPENAI_PROJECT_ID": "OPENAI_API_KEY",
    "ANTHROPIC_CUSTOM_HEADERS": "ANTHROPIC_API_KEY",
}

_importing = threading.Lock()
_imported: set[str] = set()


def quiet_libraries() -> None:
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")


def key_variable(model: Model) -> str | None:
    """A provider's own key never goes to another server unless the settings name it."""
    return model.api_key_env or (None if model.base_url else KEY_VARIABLES.get(model.api))


def gets_account(model: Model, own_key: str | None) -> bool:
    """An account's variables go to its provider, and to a server that the settings give the provider's key."""
    return own_key is not None and (not model.base_url or model.api_key_env == own_key)


def missing_key(model: Model) -> str | None:
    """The message, if this process lacks the model's key."""
    variable = key_variable(model)
    if variable is None or os.environ.get(variable, "").strip():
        return None
    return f"The model {model.name or model.api} needs a key in ${variable}. Set that variable where its calls execute."


def argv_of(model: Model) -> tuple[str, ...]:
    """How to start a back end that is a program. Empty if the settings don't say."""
    if model.command or model.api != "command":
        return model.command or ("claude" if model.api == "claude-code" else model.api,)
    try:
        return tuple(shlex.split(model.name))
    except ValueError:
        return ()


def is_known_api(api: str) -> bool:
    if api in KEY_VARIABLES or api in PROGRAMS:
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


def connect_model(model: Model) -> "Client":
    """Blocks: importing a provider's library takes seconds."""
    if message := missing_key(model):
        raise Failed("model-unavailable", message)
    quiet_libraries()
    variable = key_variable(model)
    with _uncollected(model.api):
        importlib.import_module("workers.agents.builtin")
        from workers.agents.providers import connect

        return connect(model, os.environ[variable].strip() if variable else None)


@contextmanager
def _uncollected(api: str) -> Iterator[None]:
    """Its libraries' objects last as long as the process. The collector would walk them often, and at exit."""
    with _importing:
        pauses = api not in _imported and gc.isenabled()
        _imported.add(api)
        if pauses:
            gc.disable()
        try:
            yield
        finally:
            if pauses:
                gc.freeze()
                gc.enable()
