"""From a file to a syntax tree, within limits."""

import ast
import importlib.util
import warnings
from pathlib import Path

from evidence.errors import Refused

MOST_BYTES = 512 * 1024
MOST_DEPTH = 200


class Unparsed(Refused):
    """`span` is as in a Diagnostic."""

    def __init__(self, code: str, problem: str, remedy: str, span: tuple[int, int, int, int] = (1, 1, 1, 1)) -> None:
        super().__init__(code, f"{problem} {remedy}")
        self.problem, self.remedy, self.span = problem, remedy, span


def too_deep() -> Unparsed:
    return Unparsed("too-deep", f"The source nests more than {MOST_DEPTH} levels deep.", "Split the deepest part up.")


def read_source(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise Unparsed("unreadable", f"There is no file at {path}.", "Check the path.")
        with path.open("rb") as file:
            return within_size(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise Unparsed("unreadable", f"Can't read {path}: {error.strerror}.", "Check the path and its mode.") from None


def within_size(source: bytes) -> bytes:
    if len(source) > MOST_BYTES:
        raise Unparsed("too-large", f"The source is over {MOST_BYTES // 1024} KiB.", "Move its data into --items.")
    return source


def parse(source: bytes) -> tuple[ast.Module, list[str]]:
    """The tree, and the lines that its positions refer to."""
    try:
        text = importlib.util.decode_source(b"\n".join(source.splitlines()))
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            _check_depth(tree)
            # Only the compiler finds such errors as an `await` outside an async function.
            compile(tree, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        line, column = error.lineno or 1, max(error.offset or 1, 1)
        end = max((error.end_lineno or line, error.end_offset or column), (line, column))
        raise Unparsed(
            "syntax-error",
            f"Line {line} is not valid Python: {error.msg.rstrip('.?')}.",
            "Correct it.",
            (line, column, *end),
        ) from None
    except (ValueError, LookupError) as error:
        raise Unparsed("syntax-error", f"It is not Python source: {error}.", "Save it as text, in UTF-8.") from None
    except (RecursionError, MemoryError):
        raise too_deep() from None
    return tree, text.split("\n")


def _check_depth(tree: ast.AST) -> None:
    level = [tree]
    for _ in range(MOST_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return
    raise too_deep()
