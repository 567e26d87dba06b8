"""The worktrees that a lineage left behind. Their branches are never deleted here."""

import shutil
from pathlib import Path

from evidence.project import Project
from orchestrator.engine.git import GitFailed, git


def worktrees_of(project: Project, lineage: str) -> Path:
    return project.home / "worktrees" / lineage


def _folders(project: Project, lineage: str) -> list[Path]:
    return [path for path in sorted(worktrees_of(project, lineage).glob("*")) if path.suffix != ".notes"]


def unmerged_worktree(project: Project, lineage: str) -> Path | None:
    return next((folder for folder in _folders(project, lineage) if not _is_merged(project, folder)), None)


def _is_merged(project: Project, folder: Path) -> bool:
    """It has no change, no file that git doesn't track, and no commit that only Fanfold's branches have."""
    if not (folder / ".git").is_file():  # git would answer for the user's checkout
        return False
    try:
        if git(folder, "status", "--porcelain", "--untracked-files=normal", "--ignored"):
            return False
        tip = git(folder, "rev-parse", "HEAD").strip()
        others = ("--exclude=fanfold/*", "--branches", "--tags", "--exclude=*/fanfold/*", "--remotes", "HEAD")
        return not git(project.root, "rev-list", "--max-count=1", tip, "--not", *others, "--")
    except GitFailed:
        return False


def remove_worktrees(project: Project, lineage: str) -> None:
    for folder in _folders(project, lineage):
        git(project.root, "worktree", "remove", "--force", "--force", str(folder), ok=(0, 128))
    shutil.rmtree(worktrees_of(project, lineage), ignore_errors=True)
