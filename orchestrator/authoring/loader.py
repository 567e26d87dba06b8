"""Imports a workflow's file, with its folder as a private package, and keeps the bytes that ran."""

import importlib.machinery
import importlib.util
import inspect
import itertools
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

from evidence.errors import Refused
from orchestrator.authoring import vetting
from orchestrator.authoring.helpers import helpers_of
from orchestrator.engine.tracebacks import describe, user_frames
from orchestrator.engine.workflow import Loaded, Workflow, declared_on

_numbers = itertools.count(1)


class _Package:
    """Each file is read once, so the bytes that were vetted and stored are those that run, however late."""

    def __init__(self, folder: Path) -> None:
        self.name = f"_fanfold_workflow_{next(_numbers)}"
        self.sources: dict[str, bytes] = {}  # by path from the folder, in the order of their first use
        self._folder = folder
        spec = importlib.machinery.ModuleSpec(self.name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[self.name] = importlib.util.module_from_spec(spec)
        _Finder.packages[self.name] = self

    def keep(self, path: Path, source: bytes | None = None) -> bytes:
        name = str(path.relative_to(self._folder))
        if name not in self.sources:
            self.sources[name] = path.read_bytes() if source is None else source
        return self.sources[name]

    def forget(self) -> None:
        del _Finder.packages[self.name]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == self.name]:
            del sys.modules[name]


class _SourceOnly(importlib.machinery.SourceFileLoader):
    """Python's bytecode cache misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        source = _Finder.packages[fullname.partition(".")[0]].keep(Path(self.path))
        return compile(source, self.path, "exec", dont_inherit=True)


class _Finder:
    packages: ClassVar[dict[str, _Package]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name.partition(".")[0] in self.packages else None
        if spec and spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _SourceOnly(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())


def load_file(path: Path, expect_sha256: str | None = None) -> Loaded:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise Refused("load-error", f"Can't read {path}: {error.strerror}. Check the path and its mode.") from None
    enforced = vetting.vet(path, source, expect_sha256)
    package = _Package(path.parent)
    try:
        workflow = _import(package, path, source)
        if workflow.profile and workflow.profile != enforced:
            vetting.enforce(path, source, workflow.profile)
    except BaseException:
        package.forget()
        raise
    for helper in helpers_of(path, source):  # a function may import one later
        package.keep(helper.path, helper.source)
    weakref.finalize(loaded := Loaded(path.stem, workflow, dict(package.sources)), package.forget)
    return loaded


def _import(package: _Package, path: Path, source: bytes) -> Workflow:
    package.keep(path, source)
    name = f"{package.name}.{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path, loader=_SourceOnly(name, str(path)))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.invalidate_caches()
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        where = f"{error.filename or path}, line {error.lineno}"
        raise Refused("syntax-error", f"{where}: {error.msg}. Correct it and run again.") from None
    except (Exception, SystemExit) as error:
        raise Refused("load-error", _load_problem(path, error)) from None
    found = {id(w): w for value in vars(module).values() if (w := declared_on(value)) and value.__module__ == name}
    if len(found) != 1:
        raise Refused(
            "no-workflow",
            f"{path} has {len(found)} workflows. It needs exactly one `async def` function marked with @workflow.",
        )
    [workflow] = found.values()
    return workflow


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
