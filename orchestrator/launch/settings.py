"""Settings: `FANFOLD_*`, then the project's fanfold.toml, then the user's. Flags go on top of these."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from evidence.errors import Refused
from evidence.project import Project
from evidence.records import Price
from orchestrator.authoring.catalog import user_folder
from orchestrator.launch.options import MOST_IN_FLIGHT
from orchestrator.launch.text_files import read_text

_VARIABLES = {"FANFOLD_MODEL": "model", "FANFOLD_BROKER": "broker", "FANFOLD_CONCURRENCY": "concurrency"}

Text = Annotated[str, Meta(min_length=1)]


class ModelSettings(Struct, forbid_unknown_fields=True):
    name: Text
    api: Text = "openai-chat"
    base_url: Text | None = None
    api_key_env: Text | None = None
    price: Price | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None


class Settings(Struct, forbid_unknown_fields=True):
    model: Text | None = None
    broker: Text | None = None
    concurrency: Annotated[int, Meta(ge=1, le=MOST_IN_FLIGHT)] | None = None
    models: dict[str, ModelSettings] = {}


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
    models = table.get("models")
    for name, model in models.items() if isinstance(models, dict) else ():
        _check_model(_convert(model, ModelSettings, f"{path}, [models.{name}]"), f"{path}, [models.{name}]")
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
            known = (Price if unknown[2] == "price" else shape).__struct_fields__
            close = difflib.get_close_matches(unknown[1], known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"The settings there are: {', '.join(known)}."
            raise Refused("bad-settings", f"{where}: {unknown[1]} is not a setting. {advice}") from None
        raise Refused("bad-settings", f"{where}: {problem}. Correct it and run again.") from None


def _check_model(model: ModelSettings, where: str) -> None:
    """Values aren't shown, since a key may have been put in the wrong place."""
    problem = None
    if model.base_url and not re.fullmatch(r"https?://[^\s@/?]+(/[^\s?]*)?", model.base_url):
        problem = "base_url must look like http://127.0.0.1:8080/v1, with no password or query in it"
    elif model.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", model.api_key_env):
        problem = "api_key_env must be the name of the environment variable that holds the key, not the key"
    elif model.price and not all(0 <= price < float("inf") for price in (model.price.input, model.price.output)):
        problem = "a price must be 0 or more, in USD per million tokens"
    if problem:
        raise Refused("bad-settings", f"{where}: {problem}.")
