"""Installs the packaged skills for coding agents. A file is ours only while it has the digest that we noted for it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evidence.files import write_whole

State = Literal["absent", "current", "outdated", "not ours"]

_PACKAGED = Path(__file__).parents[1] / "packaged" / "skills"
_NOTE = ".fanfold-sha256"

# Each host's folder in a project; its folder in the home; and a variable that moves the latter's parent.
_HOSTS = {
    "claude": (".claude/skills", ".claude/skills", "CLAUDE_CONFIG_DIR"),
    "codex": (".agents/skills", ".agents/skills", None),
    "pi": (".agents/skills", ".agents/skills", None),  # it reads these too, and would warn of a second copy
}
HOSTS = tuple(_HOSTS)


@dataclass(frozen=True)
class Skill:
    host: str
    source: Path
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "SKILL.md"

    def state(self) -> State:
        note = self.folder / _NOTE
        if not os.path.lexists(self.folder):
            return "absent"
        if self.folder.is_symlink() or self.path.is_symlink() or not note.is_file():
            return "not ours"
        if not self.path.exists():
            return "absent"
        if not self.path.is_file() or _digest(self.path).encode() not in note.read_bytes().split():
            return "not ours"
        return "current" if _digest(self.path) == _digest(self.source) else "outdated"

    def sync(self) -> None:
        if (state := self.state()) in ("absent", "outdated"):
            # The note comes first and names both versions, so that a crash leaves the file ours.
            digests = [_digest(self.source), *([_digest(self.path)] if state == "outdated" else [])]
            write_whole(self.folder / _NOTE, "\n".join([*digests, ""]).encode())
            write_whole(self.path, self.source.read_bytes())

    def remove(self) -> None:
        if self.state() != "not ours":
            self.path.unlink(missing_ok=True)
            (self.folder / _NOTE).unlink(missing_ok=True)
            with suppress(OSError):  # the user has put something else there
                self.folder.rmdir()


def skills(hosts: list[str], project: Path | None) -> Iterator[Skill]:
    """The user's, if there is no `project`."""
    for host in hosts:
        in_project, in_home, variable = _HOSTS[host]
        moved = os.environ.get(variable or "")
        folder = project / in_project if project else Path(moved, "skills") if moved else Path.home() / in_home
        for source in sorted(_PACKAGED.glob("*/SKILL.md")):
            yield Skill(host, source, folder / source.parent.name)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
