"""Which paths the file tools may read and write. Everything here blocks."""

import os
import stat
import unicodedata
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

from evidence.documents import Launch
from evidence.project import Project, user_folder
from workers.context import Context
from workers.tools.tool import ToolError

Names = tuple[str, ...]

_SHARED_WITH_AGENTS = ("workflows", "workspaces")  # in .fanfold
_ENV_SAMPLES = (".example", ".sample", ".template")


class Guard:
    """A path is judged both as it is written and as its links resolve."""

    def __init__(self, context: Context) -> None:
        self.folder = _real(context.folder)
        self._context = context

    def to_read(self, given: str) -> Path:
        written, path = self._locate(given)
        if _is_private(_fold(written.parts)) or self.hides(path):
            raise ToolError(f"{given} may hold secrets or the run's evidence, so no tool may use it.")
        return path

    def to_write(self, given: str) -> Path:
        path = self.to_read(given)
        context = self._context
        launch = _launch(context.root, context.request.execution.rpartition(".")[0])
        forms = (self._locate(given)[0], path.relative_to(self.folder))
        names = _fold(tuple(name for form in forms for name in _below_workspace(form, launch)))
        if ".fanfold" in names or ".agents" in names or _is_among(path, self._instructions(launch)):
            raise ToolError(f"{given} is read-only: it belongs to Fanfold, or to a workflow or persona.")
        return path

    def hides(self, path: Path) -> bool:
        """For a path in the folder with no link in it."""
        return _is_private(_fold(path.parts[len(self.folder.parts) :])) or _is_among(path, self._linked_secrets)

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
        return [_fold(_real(link).parts) for link in links if link.is_symlink()]

    def _instructions(self, launch: Launch) -> list[Names]:
        root = self._context.root
        user = user_folder().expanduser()
        # Under the folder too: a worktree has copies of them.
        kept = [*_sources(launch), Path(".agents"), Path(".fanfold/workflows")]
        paths = {base / path for base in (root, self.folder) for path in kept}
        return [_fold(_real(path).parts) for path in (*paths, user, root / ".agents/agents")]


def open_regular(path: Path) -> BinaryIO:
    """Opening a FIFO or a device could block for ever, or disturb whoever is at its other end."""
    mode = path.lstat().st_mode
    if stat.S_ISDIR(mode):
        raise ToolError("That is a folder. See what is in it with list_files.")
    if not stat.S_ISREG(mode):
        raise ToolError("That is not a regular file.")
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")


@lru_cache(64)
def _launch(root: Path, run_id: str) -> Launch:
    return Project(root).find_run(run_id).launch


def _below_workspace(path: Path, launch: Launch) -> Names:
    """The run's own workspace lies in .fanfold, but is where its agents leave their files."""
    workspace = Path(launch.workspace)
    is_inside = workspace.parent == Path(".fanfold/workspaces") and workspace in path.parents
    return path.relative_to(workspace).parts if is_inside else path.parts


def _sources(launch: Launch) -> list[Path]:
    """The files of the run's workflow, relative to the project if they lie inside."""
    if not launch.target:
        return []
    target = Path(launch.target if launch.target.endswith(".py") else f".fanfold/workflows/{launch.target}")
    modules = [target.parent / name for name in launch.sources]
    # Python would import a new package of the same name instead.
    return [target, *modules, *(module.with_suffix("") / "__init__.py" for module in modules)]


def _real(path: Path) -> Path:
    """Path.resolve raises on a loop of links in some versions, and realpath stops resolving at one."""
    real = os.path.realpath(path)
    if os.path.realpath(real) != real:
        raise ToolError("That path has a loop of links.")
    return Path(real)


def _is_private(names: Names) -> bool:
    for index, name in enumerate(names):
        if name in (".git", "fanfold.toml", ".envrc") or name.endswith(".env"):
            return True
        if name.startswith(".env.") and not name.endswith(_ENV_SAMPLES):
            return True
        if name == ".fanfold" and names[index + 1 :] and names[index + 1] not in _SHARED_WITH_AGENTS:
            return True
    return False


def _is_among(path: Path, places: list[Names]) -> bool:
    names = _fold(path.parts) if places else ()
    return any(names[: len(place)] == place for place in places)


def _fold(names: Names) -> Names:
    return tuple(map(_fold_name, names))


def _fold_name(name: str) -> str:
    """Filesystems may ignore case, Unicode's forms, invisible characters, and dots or spaces at the end."""
    if not name.isascii():
        name = "".join(c for c in unicodedata.normalize("NFKD", name) if unicodedata.category(c) != "Cf")
    return name.casefold().rstrip(". ")
