"""What a workflow's source plainly asks of people and other workflows, so that it can be refused before any call."""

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
