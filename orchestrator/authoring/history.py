"""The sources that past runs kept. One counts only while it matches the digest in its run's launch.json."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evidence.errors import Damaged, Refused
from evidence.project import Project
from evidence.run_folder import RunFolder

PREFIX = "run:"


def kept_sources(run: RunFolder) -> dict[str, Path]:
    """By path from the workflow's folder. The workflow's own file is first."""
    if not run.launch.sources:
        raise Refused("no-source", f"Run {run.id} was given a function with no source. Name another run.")
    folder, found = run.runtime / "source", {}
    for name, digest in run.launch.sources.items():
        path = found[name] = folder / name
        is_there = path.resolve().is_relative_to(folder.resolve()) and path.is_file()
        if not is_there or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise Damaged(path, "it is missing, or is not the source that ran")
    return found


def past_runs(project: Project) -> Iterator[tuple[RunFolder, str]]:
    """Newest first, with the digest of each one's workflow. A damaged run doesn't hide the others."""
    for run in reversed(project.runs()):
        with suppress(Refused):
            yield from ((run, digest) for digest in list(run.launch.sources.values())[:1])
