"""The files beside a workflow that it imports, found without running it."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orchestrator.authoring.plain_use import relative_imports


class Helper(NamedTuple):
    path: Path
    source: bytes
    through: ast.ImportFrom  # the workflow's own import that leads to it


def helpers_of(workflow: Path, source: bytes) -> Iterator[Helper]:
    """Those that functions import count too, and so do the helpers' own."""
    seen = {workflow}
    waiting = [(workflow, statement, statement) for statement in relative_imports(source)]
    for importer, statement, through in waiting:
        for path in _files(importer, statement, workflow.parent):
            if path not in seen:
                seen.add(path)
                with suppress(OSError):  # most candidates are names, and not files
                    yield (helper := Helper(path, path.read_bytes(), through))
                    waiting += [(path, inner, through) for inner in relative_imports(helper.source)]


def _files(importer: Path, statement: ast.ImportFrom, root: Path) -> Iterator[Path]:
    if statement.level > len(importer.relative_to(root).parts):
        return
    for alias in statement.names:
        module = importer.parents[statement.level - 1]
        for part in [*(statement.module.split(".") if statement.module else ()), alias.name]:
            module /= part
            yield from (module / "__init__.py", module.with_suffix(".py"))
