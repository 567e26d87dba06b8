"""What a workflow's source plainly asks of models, people, items and other files, to be settled before any call."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

# What stands inside these may never run, or its error may be caught.
_CONDITIONAL = (ast.If, ast.IfExp, ast.BoolOp, ast.Match, ast.Try, ast.TryStar, ast.AsyncFunctionDef, ast.FunctionDef)


@lru_cache(32)
def _nodes(source: bytes) -> list[ast.AST]:
    """Those that matter here, outermost first. A launch asks several things of each source, and parses it once."""
    kinds = (ast.Call, ast.ImportFrom, ast.AsyncFunctionDef)
    with suppress(SyntaxError, ValueError):  # a function's source, taken out of its file, may not parse
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, kinds)]
    return []


def _method(node: ast.AST) -> str | None:
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def _calls(sources: Iterable[bytes], *methods: str) -> Iterator[ast.Call]:
    nodes = (node for source in sources for node in _nodes(source))
    return (node for node in nodes if isinstance(node, ast.Call) and _method(node) in methods)


def relative_imports(source: bytes) -> list[ast.ImportFrom]:
    return [node for node in _nodes(source) if isinstance(node, ast.ImportFrom) and node.level]


def children_named(sources: Iterable[bytes]) -> list[str]:
    """A target that is computed shows only when it is invoked."""
    targets = (
        target
        for call in _calls(sources, "invoke_workflow")
        for target in [*call.args[:1], *(option.value for option in call.keywords if option.arg == "target")]
    )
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


def row_models_named(source: bytes, function: str) -> set[str]:
    """The names that the function gives to `run.items`, whichever way it goes."""
    found = (node for node in _nodes(source) if isinstance(node, ast.AsyncFunctionDef) and node.name == function)
    return set(_given_to_items(definition)) if (definition := next(found, None)) else set()


def _given_to_items(parent: ast.AST) -> Iterator[str]:
    waiting = list(ast.iter_child_nodes(parent))
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Call) and _method(node) == "items":
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            yield from (argument.id for argument in arguments if isinstance(argument, ast.Name))
        if not isinstance(node, _CONDITIONAL):
            waiting += ast.iter_child_nodes(node)
