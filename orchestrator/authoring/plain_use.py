"""What a workflow's source plainly asks of models, people and other workflows, to be refused before any call."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress


def _calls(sources: Iterable[bytes], *methods: str) -> Iterator[ast.Call]:
    for source in sources:
        with suppress(SyntaxError):  # a function's source, taken out of its file, may not parse
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in methods:
                    yield node


def children_named(sources: Iterable[bytes]) -> list[str]:
    """A target that is computed shows only when it is invoked."""
    targets = (call.args[0] for call in _calls(sources, "invoke_workflow") if call.args)
    return sorted({node.value for node in targets if isinstance(node, ast.Constant) and isinstance(node.value, str)})


def asks_live(sources: Iterable[bytes]) -> bool:
    options = (option for call in _calls(sources, "agent", "try_agent", "fusion") for option in call.keywords)
    return any(o.arg == "ask" and isinstance(o.value, ast.Constant) and o.value.value is True for o in options)


def models_named(sources: Iterable[bytes]) -> set[str | None]:
    """None stands for the default model. A name that is computed shows only when its call is made."""
    return {name for call in _calls(sources, "agent", "try_agent") for name in _model_of(call)}


def _model_of(call: ast.Call) -> list[str | None]:
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    if "label" not in options or None in options:
        return []
    for option, prefix in (("model", ""), ("role", "role:"), ("persona", None)):
        if (given := options.get(option)) is not None:
            is_plain = prefix is not None and isinstance(given, ast.Constant) and isinstance(given.value, str)
            return [f"{prefix}{ast.literal_eval(given)}"] if is_plain else []
    return [None]
