"""Which paths the file tools may read and write. Everything here blocks."""

import os
import stat
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from workers.context import Context
from workers.tools.places import Names, fold, instructions, is_private, own_workspace
from workers.tools.tool import ToolError


class Guard:
    """A path is judged both as it is written and as its links resolve."""

    def __init__(self, context: Context) -> None:
        self.folder = _real(context.folder)
        self._context = context

    def to_read(self, given: str) -> Path:
        written, path = self._locate(given)
        if is_private(fold(written.parts)) or self.hides(path):
            raise ToolError(f"{given} may hold secrets or the run's evidence, so no tool may use it.")
        return path

    def to_write(self, given: str) -> Path:
        path = self.to_read(given)
        workspace = own_workspace(self._context)
        forms = (self._locate(given)[0], path.relative_to(self.folder))
        below = (form.relative_to(workspace) if workspace and workspace in form.parents else form for form in forms)
        names = fold(tuple(name for form in below for name in form.parts))
        kept = [fold(_real(place).parts) for place in instructions(self._context)]
        if ".fanfold" in names or ".agents" in names or _is_among(path, kept):
            raise ToolError(f"{given} is read-only: it belongs to Fanfold, or to a workflow or persona.")
        return path

    def hides(self, path: Path) -> bool:
        """For a path in the folder with no link in it."""
        return is_private(fold(path.parts[len(self.folder.parts) :])) or _is_among(path, self._linked_secrets)

    def _locate(self, given: str) -> tuple[Path, Path]:
        if "\0" in given:
            raise ToolError("A path can't hold a NUL character.")
        path = _real(self.folder / given)
        if not path.is_relative_to(self.folder):
            raise ToolError(f"{given} is outside the working folder. Give a path inside it, relative to it.")
        written = Path(os.path.relpath(self.folder / given, self.folder))
        return Path(written.name) if ".." in written.parts else written, path

    @cached_property
    def _linked_secrets(self) -> list[Names]:
        """A private file may be a link to one with an innocent name."""
        links = (self.folder / name for name in (".env", "fanfold.toml", ".fanfold", ".git"))
        return [fold(_real(link).parts) for link in links if link.is_symlink()]


def open_regular(path: Path) -> BinaryIO:
    """Opening a FIFO or a device could block for ever, or disturb whoever is at its other end."""
    mode = path.lstat().st_mode
    if stat.S_ISDIR(mode):
        raise ToolError("That is a folder. See what is in it with list_files.")
    if not stat.S_ISREG(mode):
        raise ToolError("That is not a regular file.")
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")


def _real(path: Path) -> Path:
    """Path.resolve raises on a loop of links in some versions, and realpath stops resolving at one."""
    real = os.path.realpath(path)
    if os.path.realpath(real) != real:
        raise ToolError("That path has a loop of links.")
    return Path(real)


def _is_among(path: Path, places: list[Names]) -> bool:
    names = fold(path.parts) if places else ()
    return any(names[: len(place)] == place for place in places)
