"""`--glob`: the project's files as items, each with a digest of its content."""

import hashlib
import os
from functools import cache
from pathlib import Path

from wcmatch import glob

from evidence.errors import Refused
from evidence.items import ItemList
from evidence.project import Project
from evidence.run_folder import RunFolder
from orchestrator.launch.found import Found, check_count
from orchestrator.launch.text_files import read_bytes
from workers.tools.patterns import IgnoreFile

_NEVER_ITEMS = {".fanfold", ".git"}


def find_files(project: Project, pattern: str) -> Found:
    """The pattern starts from the current folder, as a shell's does, or from the project if that is elsewhere."""
    root = project.root
    start = Path.cwd() if Path.cwd().is_relative_to(root) else root
    found = Found(f"--glob {pattern!r}")
    ignores, paths, skipped = _Ignores(root), set(), 0
    # Strings, and each folder resolved once: with Path, 100,000 files take many seconds.
    inside, real_folder = os.path.join(root, ""), cache(os.path.realpath)  # noqa: PTH118
    for match in glob.iglob(pattern, root_dir=start, flags=glob.GLOBSTAR | glob.BRACE | glob.NODIR, limit=0):
        path = os.path.normpath(match if match[0] == "/" else f"{start}/{match}")
        folder, _, name = path.rpartition("/")
        real = os.path.realpath(path) if os.path.islink(path) else f"{real_folder(folder)}/{name}"  # noqa: PTH114
        if not real.startswith(inside):
            if not path.startswith(inside):
                raise Refused("bad-items", f"{path} is outside the project {root}. Change --glob or --project.")
            found.notes.append(f"{path.removeprefix(inside)} is skipped, since it links to outside the project.")
            continue
        path = path if path.startswith(inside) else real
        if ignores.covers(path) or (real != path and ignores.covers(real)):
            skipped += 1
        elif os.path.isfile(path):  # noqa: PTH113
            paths.add(_as_text(path.removeprefix(inside)))
            check_count(len(paths), found.name)
    if not paths:
        why = f"only {skipped:,} file(s) that git ignores or Fanfold keeps" if skipped else "no file"
        raise Refused("no-items", f"{found.name} matches {why} in {start}. Correct it; ** stands for any folders.")
    found.values = sorted(paths)
    return found


def _as_text(path: str) -> str:
    try:
        return path.encode().decode()
    except UnicodeEncodeError:
        raise Refused("bad-items", f"The name {os.fsencode(path)!r} is not UTF-8. Rename the file.") from None


class _Ignores:
    """The .gitignore files of the project, and of a repository around it. They count before `git init` too."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._rules = cache(self._rules_for)
        self._covers_folder = cache(lambda folder: folder != self._root and self.covers(folder, "/"))
        self._top = str(next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root))
        if self._top != self._root and self._is_ignored(self._root, "/"):  # then they would cover every file
            self._top = self._root
            self._rules.cache_clear()

    def covers(self, path: str, ending: str = "") -> bool:
        folder, _, name = path.rpartition("/")
        return name in _NEVER_ITEMS or self._covers_folder(folder or "/") or self._is_ignored(path, ending)

    def _is_ignored(self, path: str, ending: str) -> bool:
        """The nearest file that has a word on it decides."""
        for prefix, rules in self._rules(path.rpartition("/")[0] or "/"):
            if (verdict := rules.ignores(path.removeprefix(prefix) + ending)) is not None:
                return verdict
        return False

    def _rules_for(self, folder: str) -> list[tuple[str, IgnoreFile]]:
        names = [".gitignore", ".git/info/exclude"] if folder == self._top else [".gitignore"]
        texts = [read_bytes(path).decode("utf-8-sig", "replace") for n in names if (path := Path(folder, n)).is_file()]
        own = [(f"{folder.rstrip('/')}/", IgnoreFile(text)) for text in texts]
        return own if folder == self._top else own + self._rules(str(Path(folder).parent))


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb", buffering=0) as file:
            while piece := file.read(2**16):  # hashlib.file_digest clears 256 KiB for each file
                digest.update(piece)
        return digest.hexdigest()[:24]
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
