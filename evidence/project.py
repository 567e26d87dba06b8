"""A project's `.fanfold` folder, and finding runs in it."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from evidence.errors import Refused
from evidence.files import make_folder, names_in, write_whole
from evidence.run_folder import RunFolder

_RUNS_NAMED = 5
_GITIGNORE = b"""\
# Runs and secrets stay out of git. Workflows go in.
/*
!/.gitignore
!/workflows/
"""


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "fanfold"


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> "Project":
        if given is not None:
            if not Path(given).is_dir():
                raise Refused("no-project", f"The project {given} is not a folder. Create it, or correct --project.")
            return cls(Path(given).resolve())
        here = Path.cwd()
        marked = (f for f in (here, *here.parents) if (f / "fanfold.toml").is_file() or (f / ".fanfold").is_dir())
        return cls(next(marked, here))

    @property
    def home(self) -> Path:
        return self.root / ".fanfold"

    @property
    def worker_heartbeats(self) -> Path:
        return self.home / "fleet" / "workers"

    def worker_heartbeat(self, worker: str) -> Path:
        return self.worker_heartbeats / f"{worker}.beat"

    @property
    def secrets(self) -> Path:
        return self.home / "secrets"

    def write_secret(self, name: str, text: str) -> Path:
        self.prepare()
        make_folder(self.secrets, 0o700)
        write_whole(self.secrets / name, text.encode(), mode=0o600)
        return self.secrets / name

    def prepare(self) -> None:
        for name, content in ((".gitignore", _GITIGNORE), ("project-id", f"{secrets.token_hex(8)}\n".encode())):
            if not (self.home / name).exists():
                with suppress(FileExistsError):
                    write_whole(self.home / name, content, exclusive=True)

    @cached_property
    def id(self) -> str:
        self.prepare()
        return (self.home / "project-id").read_text().strip()

    def relative(self, path: Path) -> str:
        """As it is stored: relative if it lies inside, since mounts differ."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def run_at(self, relative: str) -> RunFolder:
        """The run that a reference from the broker names. It can't lie outside the evidence."""
        path = (self.root / relative).resolve()
        if not path.is_relative_to((self.home / "runs").resolve()):
            raise Refused("bad-reference", f"{relative!r} is not a run of this project.")
        return RunFolder(path)

    def run_paths(self) -> dict[str, str]:
        """By id, resumes included, whether or not each has begun. Plain strings, since there may be thousands."""
        home = self.home / "runs"
        firsts = {name: f"{home}/{name}" for name in names_in(home)}
        later = {name: f"{path}/attempts/{name}" for path in firsts.values() for name in names_in(f"{path}/attempts")}
        return firsts | later

    def runs(self) -> list[RunFolder]:
        """Every run, resumes included, in the order of their ids."""
        paths = self.run_paths()
        return list(_begun(map(paths.__getitem__, sorted(paths))))

    def newest_of(self, lineage: str) -> RunFolder | None:
        first = RunFolder(self.home / "runs" / lineage)
        return first.lineage()[-1] if re.fullmatch(r"[\w-]+", lineage) and first.launch_path.exists() else None

    def find_run(self, name: str) -> RunFolder:
        """By full id, unique suffix, or "last"."""
        if re.fullmatch(r"\d{8}-\d{6}-\w{4}", name) and (first := next(_begun([f"{self.home}/runs/{name}"]), None)):
            return first
        paths = self.run_paths()
        newest_first = sorted(paths, reverse=True)
        newest = list(islice(_begun(map(paths.__getitem__, newest_first)), _RUNS_NAMED))
        if not newest:
            raise Refused("unknown-run", f"The project {self.root} has no runs. Start one with: fanfold run TARGET")
        if name == "last":
            second = newest[0].id.rpartition("-")[0]
            rivals = _begun(paths[run] for run in newest_first if run.startswith(second))
            return max(rivals, key=lambda run: run.launch.started_at)
        matches = list(_begun(paths[run] for run in newest_first if name and run.endswith(name)))
        if not matches and re.fullmatch(r"[\w-]+", name):
            matches = [RunFolder(path) for path in (self.home / "runs").glob(f"*/children/*{name}")]
        if len(matches) == 1:
            return matches[0]
        listed = ", ".join(run.id for run in reversed((matches or newest)[:_RUNS_NAMED]))
        if matches:
            raise Refused("ambiguous-run", f"{len(matches)} runs end in {name!r}: {listed}. Give more of the id.")
        raise Refused("unknown-run", f"No run ends in {name!r}. Give 'last' or an id; the newest are {listed}.")


def _begun(paths: Iterable[str]) -> Iterator[RunFolder]:
    return (run for run in map(RunFolder, map(Path, paths)) if run.launch_path.exists())
