"""The files under a folder that a tool may see, in a stable order."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workers.tools.guard import Guard, open_regular
from workers.tools.patterns import IgnoreFile, wildcard
from workers.tools.tool import ToolError

# Each with the path of its folder, innermost first.
Ignores = list[tuple[str, IgnoreFile]]

_IGNORE_FILE_BYTES = 100_000


def files_under(guard: Guard, given: str, glob: str) -> Iterator[tuple[str, Path] | None]:
    """Each file's path in the working folder, and where it really is. None stands for an entry that was passed over."""
    start = guard.to_read(given)
    start.stat()
    inside = start.relative_to(guard.folder)
    if not start.is_dir():
        yield str(inside), start
        return
    prefix = _prefix(inside)
    ignores: Ignores = []
    for parent in reversed(inside.parents):
        ignores = _with_own(ignores, guard.folder / parent, _prefix(parent))
    wanted = wildcard(glob) if glob else None
    # A folder that is asked for by name is shown although git ignores it.
    for found in _walk(guard, start, prefix, [] if _is_ignored(ignores, prefix) else ignores):
        fits = found and (not wanted or any(wanted.find(found[0][cut:]) is not None for cut in {0, len(prefix)}))
        yield found if fits else None


def _walk(guard: Guard, start: Path, prefix: str, ignores: Ignores) -> Iterator[tuple[str, Path] | None]:
    folders = [(start, prefix, ignores)]
    while folders:
        folder, prefix, ignores = folders.pop()
        ignores, entries, below = _with_own(ignores, folder, prefix), [], []
        with suppress(OSError), os.scandir(folder) as scan:
            for entry in scan:
                entries.append(entry)
                yield None
        for entry in sorted(entries, key=lambda entry: entry.name):
            path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
            name = f"{prefix}{entry.name}{'/' if is_folder else ''}"
            if guard.hides(path) or _is_ignored(ignores, name):
                yield None
            elif is_folder:
                below.append((path, name, ignores))
            elif entry.is_symlink():
                yield _linked_file(guard, name)
            else:
                yield (name, path) if entry.is_file() else None
        folders += reversed(below)


def _linked_file(guard: Guard, name: str) -> tuple[str, Path] | None:
    """Links to folders aren't followed: what they lead to is either found anyway, or outside."""
    with suppress(ToolError, OSError):
        if (path := guard.to_read(name)).is_file():
            return name, path
    return None


def _with_own(ignores: Ignores, folder: Path, prefix: str) -> Ignores:
    with suppress(ToolError, OSError), open_regular(folder / ".gitignore") as file:
        return [(prefix, IgnoreFile(file.read(_IGNORE_FILE_BYTES).decode(errors="replace"))), *ignores]
    return ignores


def _is_ignored(ignores: Ignores, name: str) -> bool:
    verdicts = (rules.ignores(name.removeprefix(prefix)) for prefix, rules in ignores)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _prefix(folder: Path) -> str:
    return "".join(f"{name}/" for name in folder.parts)
