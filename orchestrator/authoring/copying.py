"""Starting a workflow of the project's own from a pattern."""

import re
from pathlib import Path

from evidence.errors import Refused
from evidence.files import write_whole
from evidence.project import Project
from orchestrator.authoring import catalog, history
from orchestrator.authoring.listing import entry_of

DEFAULT_PATTERN = "fixed"


def copy_pattern(project: Project, name: str, pattern: str | None) -> list[Path]:
    """With no pattern, the workflow of that name is copied if there is one. It returns the new files."""
    if not catalog.NAME.fullmatch(name) or name.count("/") > 1 or "/_" in f"/{name}" or len(name) > 100:
        message = "A name is NAME or NAMESPACE/NAME: up to 100 letters, digits, dashes and underscores, and no .py."
        raise Refused("bad-name", f"{name!r} can't name a workflow. {message}")
    own, namespace = catalog.shelves(project)[0], catalog.namespace_of(name)
    taken = own.members(namespace)
    for known, path in taken.items():
        if catalog.hyphenated(known) == catalog.hyphenated(name):
            raise Refused("exists", f"{path} is already there, and stays as it is. Choose another name.")
    if pattern is None:
        known_names = set(map(catalog.hyphenated, catalog.names(project)))
        is_known = any(catalog.hyphenated(name) in (known, catalog.namespace_of(known)) for known in known_names)
        pattern = name if is_known else DEFAULT_PATTERN
    copies = {own.folder / target: source for target, source in _plan(project, name, pattern).items()}
    _write(project, copies)
    return list(copies)


def _plan(project: Project, name: str, pattern: str) -> dict[str, Path]:
    """Sources, by where each goes. A workflow takes its folder along: helpers, prompts and children."""
    if pattern.startswith(history.PREFIX):
        kept = history.kept_sources(project.find_run(pattern.removeprefix(history.PREFIX)))
        root, *helpers = (path for path in kept if not re.match(r"\d+\..*/", path))  # those are saved children's
        return _placed(name, kept[root], {helper: kept[helper] for helper in helpers})
    if catalog.hyphenated(name) == catalog.hyphenated(pattern):
        for shelf in catalog.shelves(project):
            members = shelf.members(catalog.namespace_of(name))
            if folders := [path.parent for path in members.values() if path.parent != shelf.folder]:
                beside = {path.name: path for path in members.values() if path.parent == shelf.folder}
                return beside | {f"{name.partition('/')[0]}/{to}": path for to, path in _files_in(folders[0]).items()}
            if members:
                break
    entry = entry_of(project, pattern)
    if entry.problem:
        raise Refused("bad-pattern", f"{entry.path} can't be a pattern. {entry.problem}")
    has_folder = entry.origin != "file" and all(entry.path.parent != shelf.folder for shelf in catalog.shelves(project))
    beside = _files_in(entry.path.parent) if has_folder else {}
    return _placed(name, entry.path, {to: path for to, path in beside.items() if path != entry.path})


def _placed(name: str, root: Path, beside: dict[str, Path]) -> dict[str, Path]:
    if not beside:
        return {f"{name}.py": root}
    folder, _, child = name.partition("/")
    placed = {f"{folder}/{to}": path for to, path in beside.items()}
    if (target := f"{folder}/{child or folder}.py") in placed:
        raise Refused("bad-name", f"The pattern has a file named {child or folder}.py of its own. Choose another name.")
    return {target: root, **placed}


def _files_in(folder: Path) -> dict[str, Path]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path for path in files if path.name != "__init__.py" or path.stat().st_size}


def _write(project: Project, copies: dict[Path, Path]) -> None:
    """All of the files, or none."""
    written: list[Path] = []
    project.prepare()
    try:
        for target, source in copies.items():
            write_whole(target, source.read_bytes(), exclusive=True)
            written.append(target)
    except BaseException as error:
        for path in written:
            path.unlink()
        if isinstance(error, FileExistsError):
            raise Refused("exists", f"{target} is already there, and stays as it is. Choose another name.") from None
        if isinstance(error, OSError):
            raise Refused("bad-pattern", f"Can't read {source}: {error.strerror}. Check its mode.") from None
        raise
