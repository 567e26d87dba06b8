"""A saved child's folder, and its checkpoint in the workspace.

Its calls are requested and settled in the logs of the run that it belongs to, so one recovery covers them all.
"""

import hashlib
import secrets
import time
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evidence.documents import FORMAT, read_document, write_document
from evidence.files import exists_now, make_folder, write_whole
from evidence.lease import state_folder
from evidence.project import Project
from evidence.run_folder import RunFolder, new_run_id


class Checkpoint(Struct):
    run_id: str  # the child's
    lineage: str
    value: Any
    invoked: list[tuple[str, str, str]]  # its own children, and theirs: target, folder and digest
    delivered: list[str]
    prompts: list[tuple[str, str, str]] = []  # the prompt files that they used: path, folder and digest
    personas: list[tuple[str, str]] = []  # name and digest
    format: int = FORMAT


def open_child(
    root: RunFolder, parent: str, key: str, name: str, sources: dict[str, bytes], text: str | None, items: bytes
) -> RunFolder:
    # A run may open thousands in a second, so a child's id is longer.
    child = RunFolder(root.first.path / "children" / f"{new_run_id()}{secrets.token_hex(4)}")
    make_folder(child.outputs)
    for path, source in sources.items():
        write_whole(child.runtime / "source" / path, source)
    write_whole(child.items_path, items, exclusive=True)
    child.journal.touch()
    launch = replace(
        root.launch,
        run_id=child.id,
        started_at=time.time(),
        workflow=name,
        sources={path: hashlib.sha256(source).hexdigest() for path, source in sources.items()},
        input=text,
        items_sha256=hashlib.sha256(items).hexdigest(),
        predecessor=None,
        answers={},
        parent=parent,
        key=key,
    )
    write_document(child.launch_path, launch)
    return child


def _checkpoint_path(project: Project, workspace: str, digest: str) -> Path:
    return state_folder(project, workspace) / "checkpoints" / f"{digest}.json"


def read_checkpoint(project: Project, workspace: str, digest: str) -> Checkpoint | None:
    path = _checkpoint_path(project, workspace, digest)
    return read_document(path, Checkpoint) if exists_now(path) else None


def write_checkpoint(project: Project, workspace: str, digest: str, checkpoint: Checkpoint) -> None:
    write_document(_checkpoint_path(project, workspace, digest), checkpoint)
