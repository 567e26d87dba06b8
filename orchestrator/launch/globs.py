"""`--glob`: the project's files as items, each with a digest of its content."""

import hashlib
import os
from functools import cache
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec
from wcmatch import glob

from evidence.errors import Refused
from evidence.items import ItemList
from evidence.project import Project
from evidence.run_folder import RunFolder
from orchestrator.launch.found import Found, check_count
from orchestrator.launch.text_files import read_bytes

_NEVER_ITEMS = {".fanfold", ".git"}


def find_files(project: Project, pattern: str) -> Found:
    """The pattern starts from the current folder, as a shell's does, or from the project if that is elsewhere."""
    root = project.root
    start = Path.cwd() if Path.cwd().is_relative_to(root) else root
    found = Found(f"--glob {pattern!r}")
    ignores, paths, skipped = _Ignores(root), set(), 0
    for match in glob.iglob(pattern, root_dir=start, flags=glob.GLOBSTAR | glob.BRACE | glob.NODIR, limit=0):
        path = Path(os.path.normpath(start / match))
        if not path.resolve().is_relative_to(root):
            if not path.is_relative_to(root):
                raise Refused("bad-items", f"{path} is outside the project {root}. Change --glob or --project.")
            found.notes.append(f"{project.relative(path)} is skipped, since it links to outside the project.")
            continue
        relative = PurePosixPath((path if path.is_relative_to(root) else path.resolve()).relative_to(root))
        if ignores.covers(relative):
            skipped += 1
        elif path.is_file():
            paths.add(_as_text(relative))
            check_count(len(paths), found.name)
    if not paths:
        why = f"only {skipped:,} file(s) that git ignores or Fanfold keeps" if skipped else "no file"
        raise Refused("no-items", f"{found.name} matches {why} in {start}. Correct it; ** stands for any folders.")
    found.values = sorted(paths)
    return found


def _as_text(path: PurePosixPath) -> str:
    try:
        return str(path).encode().decode()
    except UnicodeEncodeError:
        raise Refused("bad-items", f"The name {os.fsencode(path)!r} is not UTF-8. Rename the file.") from None


class _Ignores:
    """The project's .gitignore files. They count whether or not it is a repository yet."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules = cache(self._read_rules)
        self._covers_folder = cache(lambda folder: self.covers(folder, "/"))

    def covers(self, path: PurePosixPath, ending: str = "") -> bool:
        if path.name in _NEVER_ITEMS or (path.parent.name and self._covers_folder(path.parent)):
            return True
        for folder in path.parents:  # the nearest file that has a word on it decides
            if rules := self._rules(folder):
                verdict = rules.check_file(f"{path.relative_to(folder)}{ending}").include
                if verdict is not None:
                    return verdict
        return False

    def _read_rules(self, folder: PurePosixPath) -> GitIgnoreSpec:
        names = [".gitignore"] if folder.name else [".git/info/exclude", ".gitignore"]
        files = [path for name in names if (path := self._root / folder / name).is_file()]
        try:
            return GitIgnoreSpec.from_lines(
                line for path in files for line in read_bytes(path).decode("utf-8-sig", "replace").splitlines()
            )
        except ValueError as error:
            raise Refused("bad-items", f"{files[-1]}: {error}. Correct that line.") from None


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError as error:
        raise Refused("missing-file", f"Can't read {path}: {error.strerror}. Mend that, or narrow --glob.") from None


def digests_now(project: Project, items: ItemList, last: RunFolder) -> list[str]:
    """For a resume. A file that was edited since is a new item, unless the run's own calls may have edited it."""
    assert items.digests is not None
    own_edits_until = 0
    if any(run.has_decided("permit") for run in last.lineage()):
        logs = [last.journal, *(log for run in last.lineage() for log in run.worker_logs())]
        own_edits_until = max(log.stat().st_mtime_ns for log in logs)
    paths = (project.root / name for name in items.values)
    return [
        file_digest(path) if path.is_file() and path.stat().st_mtime_ns > own_edits_until else stored
        for path, stored in zip(paths, items.digests, strict=True)
    ]
