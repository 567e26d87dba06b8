"""What the catalog says of each workflow, from its source alone."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evidence.errors import Refused
from evidence.project import Project
from evidence.run_folder import RunFolder
from orchestrator.authoring import catalog, history
from orchestrator.authoring.source.parsing import read_source
from orchestrator.authoring.source.program import encodable, program_of
from orchestrator.authoring.source.scopes import positional_parameters

_PAST_SOURCES = 10
_NO_WORKFLOW = "It has no workflow. Mark one `async def` function with @workflow."


@dataclass
class Entry:
    name: str
    origin: str  # a shelf's, "file" or "run"
    path: Path
    sha256: str | None = None
    description: str = ""
    notes: str = ""  # its docstrings
    profile: str | None = None
    phases: list[str] = field(default_factory=list)
    tools: str | None = None
    input: str | None = None  # its second parameter
    takes_items: bool = False
    shadowed_by: str | None = None  # the origin that owns its namespace
    problem: str | None = None


def entries(project: Project, query: str = "") -> list[Entry]:
    """Every shelf's workflows, then the sources of recent runs that are on no shelf. Each has all the query's words."""
    found = list(_on_shelves(project))
    known = {entry.sha256 for entry in found}
    found = [entry for entry in found if _matches(entry, query)]
    past: list[Entry] = []
    for run, digest in history.past_runs(project):
        if len(past) == _PAST_SOURCES:
            break
        if digest not in known:
            known.add(digest)
            past += [entry for entry in [_of_run(run)] if _matches(entry, query)]
    return [*found, *past]


def entry_of(project: Project, target: str) -> Entry:
    return _read(target, *_resolve(project, target))


def path_of(project: Project, target: str) -> Path:
    return _resolve(project, target)[1]


def _resolve(project: Project, target: str) -> tuple[str, Path]:
    """A name, a path, or `run:RUN`. With the file comes its origin."""
    if target.startswith(history.PREFIX):
        return "run", _kept_workflow(project.find_run(target.removeprefix(history.PREFIX)))
    if catalog.is_path(target):
        return "file", catalog.find(project, target, Path.cwd())
    shelf, path = catalog.locate(project, target, Path.cwd())
    return shelf.origin, path


def _matches(entry: Entry, query: str) -> bool:
    text = catalog.hyphenated(f"{entry.name} {entry.path.stem} {entry.description}").casefold()
    return all(word in text for word in catalog.hyphenated(query).casefold().split())


def _on_shelves(project: Project) -> Iterator[Entry]:
    owners: dict[str, str] = {}
    for shelf in catalog.shelves(project):
        try:
            namespaces = shelf.namespaces()
        except Refused as problem:
            yield Entry("*", shelf.origin, shelf.folder, problem=str(problem))
            continue
        for namespace in namespaces:
            for entry in _in_namespace(shelf, namespace):
                owner = owners.setdefault(namespace, shelf.origin)
                entry.shadowed_by = None if owner == shelf.origin else owner
                if entry.problem != _NO_WORKFLOW:  # a helper
                    yield entry


def _in_namespace(shelf: catalog.Shelf, namespace: str) -> Iterator[Entry]:
    try:
        members = shelf.members(namespace)
    except Refused as problem:
        yield Entry(namespace, shelf.origin, shelf.folder / namespace, problem=str(problem))
        return
    for name, path in sorted(members.items()):
        try:
            shelf.require_sound(path)
            yield _read(name, shelf.origin, path)
        except Refused as problem:
            yield Entry(name, shelf.origin, path, problem=str(problem))


def _kept_workflow(run: RunFolder) -> Path:
    return next(iter(history.kept_sources(run).values()))


def _of_run(run: RunFolder) -> Entry:
    try:
        return _read(f"{history.PREFIX}{run.id}", "run", _kept_workflow(run))
    except Refused as problem:
        return Entry(f"{history.PREFIX}{run.id}", "run", run.runtime / "source", problem=str(problem))


def _read(name: str, origin: str, path: Path) -> Entry:
    entry = Entry(name, origin, path)
    try:
        source = read_source(path)
        entry.sha256 = hashlib.sha256(source).hexdigest()
        program = program_of(source)
    except Refused as problem:
        entry.problem = str(problem)
        return entry
    if program.workflow is None:
        entry.problem = _NO_WORKFLOW
        return entry
    notes = filter(None, (ast.get_docstring(program.tree), ast.get_docstring(program.workflow)))
    entry.notes = encodable("\n\n".join(notes))
    entry.description = encodable(program.declared("description", str) or entry.notes.partition("\n")[0])
    entry.profile, entry.tools = (encodable(program.declared(name, str) or "") or None for name in ("profile", "tools"))
    entry.phases = [encodable(str(phase)) for phase in program.declared("phases", list) or ()]
    entry.input = next((program.text_of(given) for given in positional_parameters(program.workflow)[1:]), None)
    entry.takes_items = "items" in program.run_calls.values()
    return entry
