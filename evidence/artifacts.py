"""Published documents. Each is stored under its digest for the lineage, and copied to its run's outputs for people."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from evidence.documents import Artifact
from evidence.errors import Refused
from evidence.files import sync, write_whole, writing
from evidence.project import Project
from evidence.run_folder import RunFolder

_NAME = re.compile(r"[^./\\\x00-\x1f\x7f][^/\\\x00-\x1f\x7f]*")
_NAME_BYTES = 200
_SYNCS_AT_ONCE = 16


def name_problem(name: str) -> str | None:
    if not _NAME.fullmatch(name) or len(name.encode()) > _NAME_BYTES:
        return (
            f"An artifact's name is a plain file name of up to {_NAME_BYTES} bytes, with no folder and no leading dot"
        )
    return "The name workflow-result.md is the result's" if name.casefold() == "workflow-result.md" else None


def describe(lineage: str, name: str, data: bytes) -> Artifact:
    return Artifact(lineage, name, hashlib.sha256(data).hexdigest())


def store(run: RunFolder, artifact: Artifact, data: bytes) -> None:
    """It waits for no sync: a resume publishes it again, and `make_durable` comes before any result that lists it."""
    stored = _store_of(run.first) / artifact.sha256
    if _digest_of(stored) != artifact.sha256:
        write_whole(stored, data, synced=False)
    write_whole(run.outputs / artifact.name, data, synced=False)


def make_durable(run: RunFolder, published: list[Artifact]) -> None:
    """On several threads, so that the filesystem can commit many at once."""
    if published:
        store, outputs = _store_of(run.first), run.outputs
        files = {path for artifact in published for path in (store / artifact.sha256, outputs / artifact.name)}
        paths = [*files, store, outputs]
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
            shares = (paths[start::_SYNCS_AT_ONCE] for start in range(_SYNCS_AT_ONCE))
            list(threads.map(_sync_each, filter(None, shares)))


def _sync_each(paths: list[Path]) -> None:
    for path in paths:
        with writing(path), suppress(FileNotFoundError):  # a person or an agent may have moved a copy
            sync(path)


def read(project: Project, artifact: Artifact, shown_by: RunFolder | None) -> str:
    """`shown_by` is the run whose copy a person would open. That copy is checked too."""
    place = f"{artifact.run_id}/{artifact.sha256}"
    if name_problem(artifact.name) or not re.fullmatch(r"[\w-]{1,60}/[0-9a-f]{64}", place):
        raise Refused("bad-artifact", f"{artifact!r} is not a reference that publish_artifact gave.")
    folder = _store_of(RunFolder(project.home / "runs" / artifact.run_id))
    path = folder / artifact.sha256
    data = path.read_bytes() if path.is_file() else None
    if data is None or hashlib.sha256(data).hexdigest() != artifact.sha256:
        raise _tampered(artifact, path)
    # The copy may be a later version of that name.
    if shown_by and (copy := _digest_of(shown_by.outputs / artifact.name)) and not (folder / copy).exists():
        raise _tampered(artifact, shown_by.outputs / artifact.name)
    return data.decode()


def path_to_show(run: RunFolder, artifact: Artifact) -> Path:
    copy = run.outputs / artifact.name
    stored = _store_of(RunFolder(run.first.path.with_name(artifact.run_id))) / artifact.sha256
    return copy if _digest_of(copy) == artifact.sha256 else stored


def _store_of(first: RunFolder) -> Path:
    return first.runtime / "artifacts"


def _digest_of(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _tampered(artifact: Artifact, path: Path) -> Refused:
    return Refused(
        "tampered-artifact",
        f"The artifact {artifact.name} is missing, or is not what was published: {path}. Restore it, or publish it "
        f"again with: fanfold run --resume {artifact.run_id}",
    )
