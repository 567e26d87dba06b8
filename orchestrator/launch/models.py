"""From a model's name to a model."""

import difflib
import math
from contextlib import suppress

import msgspec

from evidence.errors import Refused
from evidence.records import Model
from orchestrator.engine.branch import model_digest
from orchestrator.launch.settings import Settings
from workers.agents.models import is_known_api, missing_key

_NO_MODEL = """\
No model is set. Rehearse for free with --model echo, name one as in --model anthropic:claude-haiku-4-5, or put \
this in fanfold.toml:

  model = "local"

  [models.local]
  api = "openai-chat"
  name = "my-model"
  base_url = "http://127.0.0.1:8080/v1"\
"""


class Models:
    def __init__(self, settings: Settings, default: str | None) -> None:
        self.default = default
        self._declared = settings.models
        self._resolved: dict[str | None, tuple[Model, tuple[str, str]]] = {}

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(sorted({model.api_key_env for model in self._declared.values() if model.api_key_env}))

    def resolve(self, name: str | None) -> tuple[Model, tuple[str, str]]:
        """The model, with its name ("" for the default) and its digest."""
        if name not in self._resolved:
            chosen = self.default if name is None else name
            if chosen is None:
                raise Refused("no-model", _NO_MODEL)
            model = self._look_up(str(chosen))
            self._resolved[name] = model, (name or "", model_digest(model))
        return self._resolved[name]

    def require_key(self, name: str | None) -> None:
        if message := missing_key(self.resolve(name)[0]):
            raise Refused("missing-key", message)

    def digests(self) -> dict[str, str]:
        """What each name that settings can change means now."""
        named = {name: model_digest(Model(**msgspec.structs.asdict(model))) for name, model in self._declared.items()}
        return {**named, "": self.resolve(None)[1][1]} if self.default else named

    def _look_up(self, name: str) -> Model:
        if name in self._declared:
            model = Model(**msgspec.structs.asdict(self._declared[name]))
            if not is_known_api(model.api):
                advice = 'For an OpenAI-compatible server, it is "openai-chat"; for Claude, "anthropic".'
                raise Refused("unknown-model", f"[models.{name}] has the unknown api {model.api!r}. {advice}")
            return model
        api, colon, rest = name.partition(":")
        if api == "echo":
            with suppress(ValueError):
                if 0 <= (delay := float(rest) if colon else 0.0) < math.inf:
                    return Model("echo", f"{delay:g}")
            raise Refused("unknown-model", f"{name!r} needs a number of seconds, as in echo:0.5.")
        if rest and is_known_api(api):
            return Model(api, rest)
        known = [*self._declared, "echo"]
        close = difflib.get_close_matches(name, known, 1)
        advice = f"Did you mean {close[0]}? " if close else ""
        raise Refused(
            "unknown-model",
            f"The model {name!r} is unknown. {advice}Give one of {', '.join(known)}, or provider:name as in "
            "anthropic:claude-haiku-4-5, or declare it under [models] in fanfold.toml.",
        )
