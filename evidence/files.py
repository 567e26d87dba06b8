"""Durable writes. Every byte of evidence goes through `write_all`."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from evidence.errors import Unwritable

_unsynced_folders: ContextVar[set[Path] | None] = ContextVar("unsynced_folders", default=None)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise
    except OSError as error:
        raise Unwritable(path, error) from error


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_entry(path: Path) -> None:
    """Its name in its folder."""
    if (folders := _unsynced_folders.get()) is None:
        sync(path.parent)
    else:
        folders.add(path.parent)


@contextmanager
def entries_synced_together() -> Iterator[None]:
    """Each folder is synced once, at the end. Until then, nothing may rest on what is made."""
    folders: set[Path] = set()
    before = _unsynced_folders.set(folders)
    try:
        yield
    finally:
        _unsynced_folders.reset(before)
    for folder in sorted(folders):
        with writing(folder):
            sync(folder)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        with writing(folder):
            folder.mkdir(mode, exist_ok=True)
            sync_entry(folder)


def write_whole(path: Path, data: bytes, *, exclusive: bool = False, mode: int = 0o666, synced: bool = True) -> None:
    """The file appears whole or not at all. If `exclusive`, an existing one raises FileExistsError.

    Unless `synced`, the caller must sync it and its folder before anything rests on it.
    """
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    with writing(path):
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            try:
                write_all(descriptor, data)
                if synced:
                    os.fsync(descriptor)
            finally:
                os.close(descriptor)
            # A link, unlike O_EXCL, is atomic on every version of NFS.
            (os.link if exclusive else os.replace)(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        if synced:
            sync_entry(path)


def names_in(folder: Path | str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


def exists_now(path: Path | str) -> bool:
    """Opens the file, since NFS may answer a mere stat from its cache."""
    try:
        os.close(os.open(path, os.O_RDONLY))
    except FileNotFoundError:
        return False
    return True
