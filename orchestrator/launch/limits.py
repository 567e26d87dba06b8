"""A run's caps and its calls' limits: as given, else as the run that it resumes had them."""

import math
from typing import TypeVar

from msgspec import Struct, structs

from evidence.documents import Caps
from evidence.errors import Refused
from evidence.work import Limits
from orchestrator.engine.caps import flag_of
from orchestrator.engine.spec import DEFAULT_LIMITS
from orchestrator.launch.options import LaunchOptions
from orchestrator.launch.settings import Settings

Bounds = TypeVar("Bounds", Caps, Limits)

_FRACTIONAL = ("max_cost", "soft_max_cost", "max_runtime", "timeout")
_MAY_BE_ZERO = ("max_tool_calls", "retries")


def with_given(restored: Bounds, given: LaunchOptions) -> Bounds:
    return structs.replace(restored, **{name: _checked(name, value) for name, value in _set(restored, given).items()})


def with_defaults(limits: Limits, settings: Settings) -> Limits:
    chosen = {**structs.asdict(limits), "stall_seconds": settings.stall_seconds}
    return structs.replace(DEFAULT_LIMITS, **{name: value for name, value in chosen.items() if value is not None})


def _set(shape: Struct, given: LaunchOptions) -> dict[str, object]:
    return {name: given.get(name) for name in shape.__struct_fields__ if given.get(name) is not None}


def _checked(name: str, value: object) -> object:
    least = 0 if name in _MAY_BE_ZERO else 1
    if name in _FRACTIONAL:
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
            raise Refused("bad-option", f"{flag_of(name)} must be a number above 0, not {value!r}.")
    elif type(value) is not int or not least <= value < 2**63:
        raise Refused("bad-option", f"{flag_of(name)} must be a whole number of at least {least}, not {value!r}.")
    return value
