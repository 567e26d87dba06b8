"""What workflows return: turning it into JSON, and reading failure in it."""

from pathlib import PurePath
from typing import Any

import msgspec

_FAILED_STATUSES = ("failed", "blocked", "cancelled")


def _to_builtin(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, PurePath):
        return str(value)
    hint = " Is an `await` missing?" if hasattr(value, "__await__") else ""
    raise TypeError(f"A {type(value).__name__} can't be stored as JSON.{hint}")


_encode = msgspec.json.Encoder(enc_hook=_to_builtin).encode
_encode_canonical = msgspec.json.Encoder(enc_hook=_to_builtin, order="deterministic").encode


def to_json(value: Any, *, canonical: bool = False) -> bytes:
    return (_encode_canonical if canonical else _encode)(value)


def stored_form(value: Any) -> Any:
    """What JSON makes of it. Its strings are shared and not copied, since they may be all of a run's answers."""
    if type(value) is list:
        return list(map(stored_form, value))
    if isinstance(value, dict) and all(type(name) is str for name in value):
        return {stored_form(name): stored_form(member) for name, member in value.items()}
    encoded = to_json(value)
    return value if type(value) is str else msgspec.json.decode(encoded)


class Verbatim(dict[str, Any]):
    """A model's answer that no workflow has looked at. Whatever it says, returning it is no failure."""


def returned_failure(value: Any, *, of_workflow: bool) -> str | None:
    """The message, if returning this is a failure. A branch's `status` is not read: users' rows have one."""
    if not isinstance(value, dict) or isinstance(value, Verbatim):
        return None
    if value.get("ok") is False:
        sign = "ok: False"
    elif value.get("partial") is True:
        sign = "partial: True"
    elif of_workflow and value.get("status") in _FAILED_STATUSES:
        sign = f"status: {value['status']}"
    else:
        return None
    reason = next((value[name] for name in ("error", "message", "reason") if isinstance(value.get(name), str)), None)
    return f"It returned {sign}" + (f": {reason}" if reason else ".")
