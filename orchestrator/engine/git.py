"""A git worktree on disk. Every method blocks, may be repeated after a crash, and leaves the user's checkout alone."""

import fcntl
import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evidence.files import make_folder, write_whole
from orchestrator.engine.errors import WorkflowError

_UNATTENDED = ("core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false", "commit.gpgSign=false")
_STAND_IN = ("-c", "user.name=Fanfold", "-c", "user.email=fanfold@localhost")
# Set inside a git hook, these would point every command at the user's own checkout.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitFailed(WorkflowError):
    pass


def git(folder: Path, *words: str, stdin: str = "", index: Path | None = None, ok: tuple[int, ...] = (0,)) -> str:
    environment = {name: text for name, text in os.environ.items() if name not in _REDIRECTS}
    environment.update({"GIT_INDEX_FILE": str(index)} if index else {})
    if folder.parts[-4:-2] == (".fanfold", "worktrees"):
        # With its .git file gone, git would look further up, and find the user's own checkout.
        environment["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    command = ["git", "-C", str(folder), *(word for setting in _UNATTENDED for word in ("-c", setting)), *words]
    try:
        done = subprocess.run(command, input=stdin.encode(), capture_output=True, env=environment, process_group=0)
    except FileNotFoundError:
        raise GitFailed("Worktrees need git, which is not on PATH. Install it.") from None
    if done.returncode not in ok:
        raise GitFailed(f"git {words[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def locate(project: Path, ref: str) -> tuple[str, str]:
    """The commit that `ref` names, and the project's path in its repository."""
    try:
        commit = git(project, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except GitFailed as error:
        raise GitFailed(f"A worktree needs a git repository in which {ref!r} is a commit. {error}") from None
    return commit, git(project, "rev-parse", "--show-prefix").strip()


class Checkout:
    def __init__(self, project: Path, folder: Path, prefix: str, branch: str, base: str) -> None:
        self.folder = folder
        self._prefix = prefix
        self._project = project
        self._branch = branch
        self._base = base
        self._notes = folder.with_name(f"{folder.name}.notes")  # ours, about it
        self._losses = folder.with_name(f"{folder.name}.lost.notes")  # outlasts its being made again
        self._making = threading.Lock()

    def ensure(self) -> None:
        with self._making:
            if not (self._has_note("made") and self.folder.is_dir()):
                self._make()

    def _make(self) -> None:
        with self._alone():
            self._discard()
            exists = git(self._project, "branch", "--list", self._branch)
            start = [self._branch] if exists else ["--no-track", "-b", self._branch, self._base]
            git(self._project, "worktree", "add", "--force", "--no-checkout", str(self.folder), *start)
        git(self.folder, "reset", "--quiet", "--hard")
        # Git stores an absolute path here, which a worker with another mount couldn't follow.
        (self.folder / ".git").write_text(f"gitdir: {os.path.relpath(self._git_folder(), self.folder.resolve())}\n")
        make_folder(self.folder / self._prefix)  # the project's own folder may have no tracked file
        self.note("made")

    def was_deleted(self) -> bool:
        """By someone else: `remove` takes the notes away first."""
        return self._has_note("made") and not self.folder.is_dir()

    def lost_runs(self) -> list[str]:
        return self._losses.read_text().split() if self._losses.exists() else []

    def note_lost_runs(self, runs: Iterable[str]) -> None:
        write_whole(self._losses, " ".join(sorted(runs)).encode())

    def is_set_up(self, digest: str) -> bool:
        return self._has_note(f"set-up-{digest}")

    def note(self, name: str) -> None:
        make_folder(self._notes)
        (self._notes / name).touch()

    def leave_out_untracked(self) -> None:
        found = {*self._left_out(), *self._untracked()}
        (self._notes / "left-out").write_text("\0".join(sorted(found)))

    def diff(self) -> str:
        index = self._notes / "index"
        shutil.copy2(self._git_folder() / "index", index)
        self._stage(index)
        return git(self.folder, "diff", "--cached", "--no-color", "--no-ext-diff", self._base, "--", index=index)

    def commit(self, message: str) -> str:
        self._stage(None)
        if git(self.folder, "diff", "--cached", "--name-only"):
            git(self.folder, *self._identity(), "commit", "--quiet", "--file", "-", stdin=message)
        return git(self.folder, "rev-parse", "HEAD").strip()

    def merge(self, commit: str, message: str) -> bool:
        self.commit("Save work before a merge")
        words = ("merge", "--quiet", "--squash", "--ff", "--end-of-options", commit)
        try:
            git(self.folder, *self._identity(), *words)
        except GitFailed:
            if not git(self.folder, "ls-files", "--unmerged"):
                raise
            git(self.folder, "reset", "--quiet", "--hard")
            return False
        self.commit(message)
        return True

    def remove(self) -> bool:
        """False if something in it would be lost. Its branch stays if it has commits."""
        if not (self._notes.exists() or self.folder.exists()):
            return True
        if self._has_note("made") and self.folder.is_dir():
            left_out = self._left_out()
            on_branch = git(self.folder, "branch", "--show-current").strip() == self._branch
            changed = git(self.folder, "status", "--porcelain", "--untracked-files=no")
            if not on_branch or changed or any(path not in left_out for path in self._untracked()):
                return False
        with self._alone():
            self._discard()
            tip = git(self._project, "rev-parse", "--quiet", "--verify", f"refs/heads/{self._branch}", ok=(0, 1))
            if tip.strip() == self._base:
                git(self._project, "update-ref", "-d", f"refs/heads/{self._branch}", self._base)
        return True

    def _discard(self) -> None:
        shutil.rmtree(self._notes, ignore_errors=True)
        git(self._project, "worktree", "remove", "--force", "--force", str(self.folder), ok=(0, 128))
        shutil.rmtree(self.folder, ignore_errors=True)

    def _stage(self, index: Path | None) -> None:
        git(self.folder, "add", "--update", index=index)
        left_out = self._left_out()
        folders = tuple(path for path in left_out if path.endswith("/"))
        listed = git(self.folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        if new := [path for path in listed if path and path not in left_out and not path.startswith(folders)]:
            words = ("--literal-pathspecs", "add", "--pathspec-from-file=-", "--pathspec-file-nul")
            git(self.folder, *words, stdin="\0".join(new), index=index)

    def _untracked(self) -> list[str]:
        """Ignored ones too. A folder with no tracked file is one entry."""
        words = ("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
        return [path for path in git(self.folder, *words).split("\0") if path]

    def _left_out(self) -> set[str]:
        return set((self._notes / "left-out").read_text().split("\0")) if self._has_note("left-out") else set()

    def _has_note(self, name: str) -> bool:
        return (self._notes / name).exists()

    def _git_folder(self) -> Path:
        return Path(git(self.folder, "rev-parse", "--absolute-git-dir").strip())

    def _identity(self) -> tuple[str, ...]:
        known = git(self.folder, "config", "--get-regexp", r"^user\.(name|email)$", ok=(0, 1))
        return () if "user.name" in known and "user.email" in known else _STAND_IN

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Adding or removing a worktree reads all the others, and fails on one that is half made."""
        make_folder(self.folder.parent)
        with (self.folder.parents[1] / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
