"""From a target to a file: a path, or a name in the project, the user's folder or the package.

A namespace is `NAME.py`, or a folder `NAME/` with an optional `NAME.py` in it and children `NAME/CHILD`. The first
shelf that has a namespace owns all of it, so that a workflow never runs with another version's children.
"""

import difflib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from evidence.errors import Refused
from evidence.project import Project, user_folder

NAME = re.compile(r"\w[\w-]*(/\w[\w-]*)*")

_PACKAGED = Path(__file__).parents[1] / "packaged" / "workflows"


def is_path(target: str) -> bool:
    return target.endswith(".py") or not NAME.fullmatch(target)


def hyphenated(name: str) -> str:
    """A dash and an underscore are the same in a name."""
    return name.replace("_", "-")


def namespace_of(name: str) -> str:
    return hyphenated(name.partition("/")[0])


@dataclass(frozen=True)
class Shelf:
    origin: Literal["project", "user", "packaged"]
    folder: Path

    @cached_property
    def _entries(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in _candidates(self.folder):
            found.setdefault(hyphenated(path.stem), []).append(path)
        return found

    def namespaces(self) -> list[str]:
        return sorted(self._entries)

    def members(self, namespace: str) -> dict[str, Path]:
        """By name. Helpers are among them: only its source tells a workflow from a helper."""
        found = {}
        for path in self._entries.get(namespace, ()):
            self.require_sound(path)
            if path.suffix:
                found[path.stem] = path
                continue
            for child in _candidates(path):
                if child.suffix:
                    is_root = hyphenated(child.stem) == namespace
                    found[path.name if is_root else f"{path.name}/{child.stem}"] = child
        return {hyphenated(name): path for name, path in found.items()} if self.origin == "packaged" else found

    def require_sound(self, path: Path) -> None:
        """A broken entry blocks its name. Passing over it would run some other workflow of that name."""
        if path.is_symlink() and not path.exists():
            raise Refused("broken-catalog", f"{path} is a link to nothing. Mend it, or remove it.")
        if path.is_symlink() and not path.resolve().is_relative_to(self.folder.resolve()):
            message = f"{path} is a link out of {self.folder}. Copy the workflow there, or run it by its own path."
            raise Refused("broken-catalog", message)


def _candidates(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir()) if os.path.lexists(folder) else []
    except OSError as error:
        raise Refused("broken-catalog", f"Can't read {folder}: {error.strerror}. Mend it, or remove it.") from None
    named = [path for path in paths if NAME.fullmatch(path.name.removesuffix(".py")) and path.name[0] != "_"]
    return [path for path in named if path.suffix or not path.is_file()]


def shelves(project: Project) -> list[Shelf]:
    """In the order in which they are searched."""
    own, users = project.home / "workflows", user_folder() / "workflows"
    return [Shelf("project", own), Shelf("user", users), Shelf("packaged", _PACKAGED)]


def find(project: Project, target: str, relative_to: Path) -> Path:
    if is_path(target):
        path = relative_to / os.path.expanduser(target)  # noqa: PTH111, since Path's raises for an unknown user
        if not os.path.isfile(path):  # noqa: PTH113, since Path.is_file raises for a name that is too long
            raise Refused("unknown-target", f"There is no workflow file at {path}. Check the path.")
        return path.resolve()
    return locate(project, target, relative_to)[1]


def find_child(project: Project, target: str, beside: Path) -> Path:
    """A path is looked for beside the workflow that names it, then in the project's root."""
    return find(project, target, beside if is_path(target) and (beside / target).is_file() else project.root)


def locate(project: Project, name: str, relative_to: Path) -> tuple[Shelf, Path]:
    for shelf in shelves(project):
        if members := shelf.members(namespace_of(name)):
            path = members.get(name) or {hyphenated(known): path for known, path in members.items()}.get(
                hyphenated(name)
            )
            if path is None:
                owner = f"{namespace_of(name)} in {shelf.folder}"
                message = f"No workflow is named {name!r}. {owner} has only: {', '.join(members)}. Name one of those."
                raise Refused("unknown-target", message)
            shelf.require_sound(path)
            return shelf, path
    here = [f"{name}.py"] if os.path.isfile(relative_to / f"{name}.py") else []  # noqa: PTH113
    close = here or difflib.get_close_matches(name, names(project), 1)
    advice = f"Did you mean {close[0]}?" if close else "Give a .py path, or a name from: fanfold list"
    own, users, _ = (shelf.folder for shelf in shelves(project))
    raise Refused("unknown-target", f"No workflow is named {name!r} in {own}, {users} or Fanfold. {advice}")


def names(project: Project) -> list[str]:
    """Those that resolve, found without reading any file."""
    owned: dict[str, list[str]] = {}
    for shelf in shelves(project):
        with suppress(Refused):
            for namespace in shelf.namespaces():
                with suppress(Refused):
                    owned[namespace] = owned.get(namespace) or list(shelf.members(namespace))
    return sorted(name for members in owned.values() for name in members)
