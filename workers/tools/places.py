"""What no agent may read, and what none may change, whichever back end enforces it."""

import re
import unicodedata
from pathlib import Path

from evidence.documents import Launch
from evidence.project import user_folder
from workers.context import Context

Names = tuple[str, ...]

# Settings and a repository's remotes may hold passwords. Pi's guard matches this too, so it is also JavaScript.
PRIVATE_NAME = re.compile(
    r"\.git|fanfold\.toml|\.envrc|.*\.env|\.env\.(?!(.*\.)?(example|sample|template)$).*", re.DOTALL
)
SHARED_WITH_AGENTS = ("workflows", "workspaces")  # in .fanfold


def is_private(names: Names) -> bool:
    """For a path in the working folder, as `fold` gives it."""
    for index, name in enumerate(names):
        if PRIVATE_NAME.fullmatch(name):
            return True
        if name == ".fanfold" and names[index + 1 :] and names[index + 1] not in SHARED_WITH_AGENTS:
            return True
    return False


def instructions(context: Context) -> set[Path]:
    """What directs later calls, and what a resume executes."""
    kept = [*_sources(context.desk.run.launch), Path(".agents"), Path(".fanfold/workflows")]
    # Under the folder too: a worktree has copies of them.
    paths = {base / path for base in (context.root, context.folder) for path in kept}
    return {*paths, user_folder().expanduser(), context.root / ".agents/agents"}


def own_workspace(context: Context) -> Path | None:
    """Relative to the project. It lies in .fanfold, but is where the run's agents leave their files."""
    workspace = Path(context.desk.run.launch.workspace)
    return workspace if workspace.parent == Path(".fanfold/workspaces") else None


def _sources(launch: Launch) -> list[Path]:
    """The files of the run's workflow, relative to the project if they lie inside."""
    if not launch.target:
        return []
    target = Path(launch.target if launch.target.endswith(".py") else f".fanfold/workflows/{launch.target}")
    modules = [target.parent / name for name in launch.sources]
    # Python would import a new package of the same name instead.
    return [target, *modules, *(module.with_suffix("") / "__init__.py" for module in modules)]


def fold(names: Names) -> Names:
    return tuple(map(_fold_name, names))


def _fold_name(name: str) -> str:
    """Filesystems may ignore case, Unicode's forms, invisible characters, and dots or spaces at the end."""
    if not name.isascii():
        name = "".join(c for c in unicodedata.normalize("NFKD", name) if unicodedata.category(c) != "Cf")
    return name.casefold().rstrip(". ")
