"""Which models a workflow's source plainly asks for, so that a wrong one is refused before any call."""

import ast
from collections.abc import Iterable
from contextlib import suppress


def models_named(sources: Iterable[bytes]) -> set[str | None]:
    """None stands for the default model. A name that is computed shows only when its call is made."""
    named: set[str | None] = set()
    for source in sources:
        with suppress(SyntaxError):  # a function's source, taken out of its file, may not parse
            for node in ast.walk(ast.parse(source)):
                if (
                    isinstance(node, ast.Call)
                    and isinstance(node.func, ast.Attribute)
                    and node.func.attr in ("agent", "try_agent")
                ):
                    named.update(_model_of(node))
    return named


def _model_of(call: ast.Call) -> list[str | None]:
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    if "label" not in options or None in options:
        return []
    for option, prefix in (("model", ""), ("role", "role:"), ("persona", None)):
        if (given := options.get(option)) is not None:
            is_plain = prefix is not None and isinstance(given, ast.Constant) and isinstance(given.value, str)
            return [f"{prefix}{ast.literal_eval(given)}"] if is_plain else []
    return [None]
