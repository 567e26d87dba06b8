"""JSON Schemas of typed answers. A reference is never fetched."""

from functools import lru_cache
from typing import Any

import msgspec

_PROBLEMS_SHOWN = 5
_PROBLEM_CHARACTERS = 300


@lru_cache(256)
def _validator(encoded: bytes) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = msgspec.json.decode(encoded)
    kind = validators.validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"at {error.json_path}: {error.message}") from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for target in _references(schema):
        if not target.startswith("#"):
            raise ValueError(f"it refers to {target}, which is outside it")
        try:
            resolver.lookup(target)
        except Unresolvable:
            raise ValueError(f"it refers to {target}, which it doesn't have") from None
    return kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def _references(part: Any) -> list[str]:
    if isinstance(part, dict):
        own = [part["$ref"]] if isinstance(part.get("$ref"), str) else []
        return own + _references(list(part.values()))
    return [target for member in part for target in _references(member)] if isinstance(part, list) else []


def check_schema(schema: dict[str, Any]) -> None:
    """Raises ValueError."""
    _validator(msgspec.json.encode(schema))


def problem_with(schema: dict[str, Any], value: Any) -> str | None:
    errors = _validator(msgspec.json.encode(schema)).iter_errors(value)
    return list_problems([(error.json_path, error.message) for error in errors])


def list_problems(problems: list[tuple[str, str]]) -> str | None:
    """Each is a place in the value, and what is wrong there."""
    shown = (f"{place}: {message[-_PROBLEM_CHARACTERS:]}" for place, message in problems[:_PROBLEMS_SHOWN])
    return "; ".join(shown) or None
