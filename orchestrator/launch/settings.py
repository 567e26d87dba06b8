"""Settings: `FANFOLD_*`, then the project's fanfold.toml, then the user's. Flags go on top of these."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from evidence.errors import Refused, suggestion
from evidence.project import Project, user_folder
from evidence.work import PROGRAMS, Effort, Price, RateLimits
from orchestrator.launch.options import MOST_IN_FLIGHT
from orchestrator.launch.text_files import read_text

_VARIABLES = {
    f"FANFOLD_{name.upper()}": name for name in ("model", "broker", "concurrency", "process_slots", "stall_seconds")
}
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*")
_URL = re.compile(r"https?://[^\s@/?]+(/[^\s?]*)?")

Text = Annotated[str, Meta(min_length=1)]


class ModelSettings(Struct, forbid_unknown_fields=True):
    name: str = ""  # a coding agent with none uses its own default
    api: Text = "openai-chat"
    base_url: Text | None = None
    api_key_env: Text | None = None
    price: Price | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None
    limits: RateLimits | None = None
    effort: Effort | None = None
    command: tuple[Text, ...] = ()
    read_only: bool = False


class McpSettings(Struct, forbid_unknown_fields=True):
    command: tuple[Text, ...] = ()
    url: Text | None = None
    env: tuple[Text, ...] = ()
    api_key_env: Text | None = None
    read_only: bool = False


class Settings(Struct, forbid_unknown_fields=True):
    model: Text | None = None
    broker: Text | None = None
    concurrency: Annotated[int, Meta(ge=1, le=MOST_IN_FLIGHT)] | None = None
    process_slots: Annotated[int, Meta(ge=1, le=MOST_IN_FLIGHT)] | None = None
    stall_seconds: Annotated[float, Meta(gt=0)] | None = None
    models: dict[str, ModelSettings] = {}
    roles: dict[str, Text] = {}
    mcp: dict[str, McpSettings] = {}


def read_settings(project: Project) -> Settings:
    """A table replaces the lower one of its name whole, so a key never meets another file's server."""
    merged: dict[str, Any] = {}
    for layer in (
        _from_file(user_folder() / "fanfold.toml"),
        _from_file(project.root / "fanfold.toml"),
        _from_environment(),
    ):
        for name, value in msgspec.structs.asdict(layer).items():
            if isinstance(value, dict):
                merged[name] = {**merged.get(name, {}), **value}
            elif value is not None:
                merged[name] = value
    return Settings(**merged)


def _from_file(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    try:
        table = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused("bad-settings", f"{path} is not valid TOML: {error}. Correct it and run again.") from None
    for kind, shape, problem_with in (("models", ModelSettings, _model_problem), ("mcp", McpSettings, _mcp_problem)):
        for name, entry in table[kind].items() if isinstance(table.get(kind), dict) else ():
            where = f"{path}, [{kind}.{name}]"
            if problem := problem_with(_convert(entry, shape, where)):
                raise Refused("bad-settings", f"{where}: {problem}.")
    settings: Settings = _convert(table, Settings, str(path))
    return settings


def _from_environment() -> Settings:
    for name in os.environ:
        if name.startswith("FANFOLD_") and name not in _VARIABLES:
            suffixes = [known.removeprefix("FANFOLD_") for known in _VARIABLES]
            if close := difflib.get_close_matches(name.removeprefix("FANFOLD_"), suffixes, 1, 0.8):
                raise Refused("bad-settings", f"${name} is not a setting. Did you mean $FANFOLD_{close[0]}?")
    given = {field: os.environ[name] for name, field in _VARIABLES.items() if os.environ.get(name)}
    for field, text in given.items():
        _convert({field: text}, Settings, f"$FANFOLD_{field.upper()}", strict=False)
    return msgspec.convert(given, Settings, strict=False)


def _convert(table: Any, shape: type[Struct], where: str, *, strict: bool = True) -> Any:
    try:
        return msgspec.convert(table, shape, strict=strict)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace(" | null", "")
        if unknown := re.search(r"unknown field `(.*?)`(?: - at `(.*)`)?", problem):
            known = {"price": Price, "limits": RateLimits}.get(unknown[2], shape).__struct_fields__
            advice = suggestion(unknown[1], known, f"The settings there are: {', '.join(known)}.")
            raise Refused("bad-settings", f"{where}: {unknown[1]} is not a setting. {advice}") from None
        raise Refused("bad-settings", f"{where}: {problem}. Correct it and run again.") from None


def _model_problem(model: ModelSettings) -> str | None:
    """Values aren't shown, since a key may have been put in the wrong place."""
    rates = [rate for rate in msgspec.structs.astuple(model.limits or RateLimits()) if rate is not None]
    if not model.name and model.api not in PROGRAMS:
        return "name is missing. Give the model's name, as its provider knows it"
    if model.api == "command" and not (model.command or model.name):
        return 'the command back end needs its program, as in command = ["my-agent", "--quiet"]'
    if model.api not in PROGRAMS and (model.command or model.read_only):
        return f"command and read_only are for these kinds of api: {', '.join(PROGRAMS)}"
    if model.price and not all(0 <= price < float("inf") for price in (model.price.input, model.price.output)):
        return "a price must be 0 or more, in USD per million tokens"
    if not all(rate > 0 for rate in rates):
        return "each of limits must be above 0. Leave one out to have no such limit"
    return _address_problem("base_url", model.base_url, [model.api_key_env])


def _mcp_problem(server: McpSettings) -> str | None:
    if bool(server.command) == bool(server.url):
        return 'give one of command = ["PROGRAM", ...] and url = "https://..."'
    return _address_problem("url", server.url, [server.api_key_env, *server.env])


def _address_problem(field: str, url: str | None, variables: list[str | None]) -> str | None:
    if url and not _URL.fullmatch(url):
        return f"{field} must look like http://127.0.0.1:8080/v1, with no password or query in it"
    if not all(_VARIABLE_NAME.fullmatch(name) for name in variables if name):
        return "api_key_env and env take the name of the environment variable that holds the key, not the key"
    return None
