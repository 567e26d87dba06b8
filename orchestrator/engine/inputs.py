"""A workflow's input: text as it is, or JSON that its pydantic type has validated."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from evidence.errors import Refused

_TEXT = (str, str | None, Any, object)
_PROBLEMS_SHOWN = 20


def input_type(function: Callable[..., Any]) -> Any:
    """None if it takes text, or nothing."""
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < 2 or (kind := parameters[1].annotation) is inspect.Parameter.empty:
        return None
    if isinstance(kind, str):
        try:
            kind = get_type_hints(function, include_extras=True)[parameters[1].name]
        except NameError as error:
            raise Refused("bad-input", f"The type of {function.__name__}'s input can't be found: {error}.") from None
    return None if kind in _TEXT else kind


def validate(name: str, kind: Any, text: str | None) -> Any:
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    # Unless the model says otherwise, a misspelt field is an error and not a silent default.
    extra = getattr(kind, "model_config", {}).get("extra", "forbid")
    try:
        return TypeAdapter(kind).validate_json("{}" if text is None else text, extra=extra)
    except PydanticUserError:
        raise Refused("bad-input", f"The input of {name} must be typed as str or as a pydantic model.") from None
    except ValidationError as error:
        problems = [f"  {'.'.join(map(str, e['loc'])) or 'the input'}: {e['msg']}" for e in error.errors()]
        advice = "Give it as JSON, with --input-json." if text is None else "Correct it:"
        raise Refused(
            "bad-input", "\n".join([f"The input doesn't fit {name}. {advice}", *problems[:_PROBLEMS_SHOWN]])
        ) from None
