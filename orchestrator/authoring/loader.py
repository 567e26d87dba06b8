"""Imports a workflow's file, with its folder as a private package, and keeps the bytes that ran."""

import importlib.machinery
import importlib.util
import inspect
import itertools
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from evidence.errors import Refused
from orchestrator.authoring import vetting
from orchestrator.engine.tracebacks import describe, user_frames
from orchestrator.engine.workflow import Loaded, declared_on

_packages = itertools.count(1)


class _SourceOnly(importlib.machinery.SourceFileLoader):
    """Python's bytecode cache misses an edit that keeps a file's size within one second."""

    on_read: Callable[[str, bytes], None]

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        self.on_read(self.path, source)
        return compile(source, self.path, "exec", dont_inherit=True)


class _Package:
    def __init__(self, folder: Path) -> None:
        self.name = f"_fanfold_workflow_{next(_packages)}"
        self.sources: dict[str, bytes] = {}
        self._folder = folder
        spec = importlib.machinery.ModuleSpec(self.name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[self.name] = importlib.util.module_from_spec(spec)

    def loader(self, name: str, path: str) -> _SourceOnly:
        loader = _SourceOnly(name, path)
        loader.on_read = self._keep
        return loader

    def _keep(self, path: str, source: bytes) -> None:
        self.sources[str(Path(path).relative_to(self._folder))] = source

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name.startswith(f"{self.name}.") else None
        if spec and spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = self.loader(name, spec.origin)
        return spec


def load_file(path: Path, expect_sha256: str | None = None) -> Loaded:
    """The file is read once, so the bytes that were vetted are those that run."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise Refused("load-error", f"Can't read {path}: {error.strerror}. Check the path and its mode.") from None
    enforced = vetting.vet(path, source, expect_sha256)
    package = _Package(path.parent)
    package.sources[path.name] = source
    name = f"{package.name}.{path.stem.replace('.', '_')}"
    loader = package.loader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.invalidate_caches()
    sys.meta_path.insert(0, package)
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        where = f"{error.filename or path}, line {error.lineno}"
        raise Refused("syntax-error", f"{where}: {error.msg}. Correct it and run again.") from None
    except (Exception, SystemExit) as error:
        raise Refused("load-error", _load_problem(path, error)) from None
    finally:
        sys.meta_path.remove(package)
    found = {id(w): w for value in vars(module).values() if (w := declared_on(value)) and value.__module__ == name}
    if len(found) != 1:
        raise Refused(
            "no-workflow",
            f"{path} has {len(found)} workflows. It needs exactly one `async def` function marked with @workflow.",
        )
    [workflow] = found.values()
    if workflow.profile and workflow.profile != enforced:
        vetting.enforce(path, source, workflow.profile)
    return Loaded(path.stem, workflow, package.sources)


def load_function(function: Callable[..., Any]) -> Loaded:
    workflow = declared_on(function)
    if workflow is None:
        raise Refused("no-workflow", "The target must be a name, a path, or a function marked with @workflow.")
    if workflow.profile:
        file = Path(function.__code__.co_filename)
        vetting.enforce(file, file, workflow.profile)
    sources = {}
    with suppress(OSError, TypeError):
        sources[f"{function.__name__}.py"] = inspect.getsource(function).encode()
    return Loaded(function.__name__, workflow, sources)


def _load_problem(path: Path, error: BaseException) -> str:
    frames = user_frames(error)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(path.parent)]
    where = f"{own[-1].filename}, line {own[-1].lineno}" if own else str(path)
    remedy = "Correct it and run again."
    if isinstance(error, ModuleNotFoundError) and (path.parent / f"{error.name}.py").is_file():
        remedy = f"Import a helper beside the workflow relatively: from . import {error.name}"
    return f"{where}: {describe(error).rstrip('.')}. {remedy}"
