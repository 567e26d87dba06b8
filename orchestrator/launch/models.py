"""From the names that a workflow uses to models, personas and MCP servers."""

import difflib
import math
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec

from evidence.documents import Caps
from evidence.errors import Refused
from evidence.work import CODING_AGENTS, AgentWork, Effort, McpServer, Model
from orchestrator.engine.branch import model_digest
from orchestrator.engine.spec import Persona
from orchestrator.launch.enforcing import held_to
from orchestrator.launch.personas import read_persona
from orchestrator.launch.settings import ModelSettings, Settings
from workers.agents.backends import refusal
from workers.agents.models import is_known_api, missing_key
from workers.agents.prices import cost_of

_NO_MODEL = """\
No model is set. Rehearse for free with --model echo, name one as in --model anthropic:claude-haiku-4-5, or put \
this in fanfold.toml:

  model = "local"

  [models.local]
  api = "openai-chat"
  name = "my-model"
  base_url = "http://127.0.0.1:8080/v1"\
"""


_ROLE = "role:"


class Models:
    """The engine's Resolver. `named` is the model that the user gave for this run, which beats every setting."""

    def __init__(self, settings: Settings, root: Path, caps: Caps, named: str | None, last_resort: str | None) -> None:
        self.default = named or settings.roles.get("agent") or settings.model or last_resort
        self._settings = settings
        self._root = root
        self._caps = caps
        self._resolved: dict[str | None, tuple[Model, tuple[str, str]]] = {}
        self._personas: dict[str, Persona] = {}

    @property
    def key_variables(self) -> tuple[str, ...]:
        servers = self._settings.mcp.values()
        named = [entry.api_key_env for entry in self._settings.models.values()]
        named += [name for server in servers for name in (server.api_key_env, *server.env)]
        return tuple(sorted({name for name in named if name}))

    def resolve(self, name: str | None) -> tuple[Model, tuple[str, str]]:
        if name not in self._resolved:
            chosen = self._chosen(name)
            if chosen is None:
                raise Refused("no-model", _NO_MODEL)
            model = held_to(self._caps, self._with_effort(chosen), chosen)
            self._resolved[name] = model, (name or "", model_digest(model))
        return self._resolved[name]

    def is_assigned(self, role: str) -> bool:
        return role in self._settings.roles or _without_effort(role) in self._settings.roles

    def persona(self, name: str) -> Persona:
        if name not in self._personas:
            found = read_persona(self._root, name)
            plain = _without_effort(found.model or "")
            is_role = plain and plain not in (*self._settings.models, *CODING_AGENTS, "echo") and ":" not in plain
            self._personas[name] = Persona(found.prompt, f"{_ROLE}{found.model}") if is_role else found
        return self._personas[name]

    def mcp_server(self, name: str) -> McpServer:
        if name not in self._settings.mcp:
            raise Refused(
                "unknown-mcp", f"There is no MCP server {name!r}. Declare it as [mcp.{name}] in fanfold.toml."
            )
        return McpServer(name, **msgspec.structs.asdict(self._settings.mcp[name]))

    def check(self, work: AgentWork) -> None:
        if work.needs_process and (problem := refusal(work)):
            raise Refused("unsupported", problem)

    def cost(self, name: str, input_tokens: int, output_tokens: int) -> float | None:
        if self._caps.max_cost or self._caps.soft_max_cost:
            with suppress(Refused):  # an earlier run's model may have left the settings
                return cost_of(self.resolve(name or None)[0], input_tokens, output_tokens)
        return None

    def require_key(self, name: str | None) -> None:
        if message := missing_key(self.resolve(name)[0]):
            raise Refused("missing-key", message)

    def digests(self) -> dict[str, str]:
        """What each name that settings can change means now."""
        named = {name: model_digest(_model(model)) for name, model in self._settings.models.items()}
        roles = {f"{_ROLE}{role}" for role in self._settings.roles}
        for name in sorted(roles | {name for name in self._resolved if name and name.startswith(_ROLE)}):
            named[name] = model_digest(self._with_effort(self._chosen(name) or ""))
        return {**named, "": model_digest(self._with_effort(self.default))} if self.default else named

    def _chosen(self, name: str | None) -> str | None:
        if name is not None and name.startswith(_ROLE):
            asked = name.removeprefix(_ROLE)
            role = asked if asked in self._settings.roles else _without_effort(asked)
            chosen = self._settings.roles.get(role, self.default)
            return chosen and chosen + asked.removeprefix(role)
        return self.default if name is None else name

    def _with_effort(self, name: str) -> Model:
        base = _without_effort(name)
        if base != name and name not in self._settings.models:
            return msgspec.structs.replace(self._with_effort(base), effort=name.rpartition(":")[2])
        return self._look_up(name)

    def _look_up(self, name: str) -> Model:
        if name in self._settings.models:
            model = _model(self._settings.models[name])
            if not is_known_api(model.api):
                advice = 'For an OpenAI-compatible server, it is "openai-chat"; for Claude, "anthropic".'
                raise Refused("unknown-model", f"[models.{name}] has the unknown api {model.api!r}. {advice}")
            return model
        if name in CODING_AGENTS:
            return Model(name, "")
        api, colon, rest = name.partition(":")
        if api == "echo":
            with suppress(ValueError):
                if 0 <= (delay := float(rest) if colon else 0.0) < math.inf:
                    return Model("echo", f"{delay:g}")
            raise Refused("unknown-model", f"{name!r} needs a number of seconds, as in echo:0.5.")
        if rest and is_known_api(api):
            return Model(api, rest)
        known = [*self._settings.models, "echo"]
        close = difflib.get_close_matches(name, known, 1)
        advice = f"Did you mean {close[0]}? " if close else ""
        raise Refused(
            "unknown-model",
            f"The model {name!r} is unknown. {advice}Give one of {', '.join(known)}, or provider:name as in "
            "anthropic:claude-haiku-4-5, or declare it under [models] in fanfold.toml.",
        )


class StandInModels(Models):
    """For a run whose calls a test answers: any model, role or MCP server will do, and none needs a key."""

    def is_assigned(self, role: str) -> bool:
        return True

    def mcp_server(self, name: str) -> McpServer:
        return super().mcp_server(name) if name in self._settings.mcp else McpServer(name)

    def _chosen(self, name: str | None) -> str | None:
        return "echo"

    def _look_up(self, name: str) -> Model:
        return Model("echo", "0")


def _without_effort(name: str) -> str:
    base, _, suffix = name.rpartition(":")
    return base if base and suffix in get_args(Effort) else name


def _model(declared: ModelSettings) -> Model:
    return Model(**msgspec.structs.asdict(declared))
