"""Append-only logs of JSON lines, each with one writer.

A line ends with a checksum that is seeded with its offset, so a changed, removed or moved line is noticed.
A last line with no line end was torn by a crash, and is ignored.
"""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from evidence import files
from evidence.errors import Damaged, Unwritable

_SEAL = b',"crc":"%08x"}\n'
_SEAL_LENGTH = len(_SEAL % 0)
_BUFFER_BYTES = 65_536
_encode = msgspec.json.Encoder().encode


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


def _sealed(line: bytes, offset: int) -> bool:
    return line[-_SEAL_LENGTH:] == _SEAL % crc32(line[:-_SEAL_LENGTH], offset)


def seal(record: msgspec.Struct, offset: int) -> bytes:
    body = _encode(record)[:-1]
    return body + _SEAL % crc32(body, offset)


class LogWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        with files.writing(path):
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            files.sync_entry(path)
        self.length = os.fstat(self._descriptor).st_size
        self._lines: list[bytes] = []
        self._unsynced = False
        self._fault: Unwritable | None = None

    def append(self, record: msgspec.Struct) -> int:
        """Holds the record until the next flush, and returns its offset."""
        offset = self.length
        line = seal(record, offset)
        self._lines.append(line)
        self.length += len(line)
        return offset

    def flush(self, *, sync: bool = True) -> None:
        if self._fault:  # writing on after a partial line would turn a torn end into damage
            raise self._fault
        try:
            if self._lines:
                data, self._lines, self._unsynced = b"".join(self._lines), [], True
                files.write_all(self._descriptor, data)
            if sync and self._unsynced:
                os.fsync(self._descriptor)
                self._unsynced = False
        except OSError as error:
            self._fault = Unwritable(self.path, error)
            raise self._fault from error

    def close(self) -> None:
        os.close(self._descriptor)


class Tail:
    """Reads a log from where it last stopped. It reopens the file each time, as NFS needs."""

    def __init__(self, path: Path, shape: Any) -> None:
        self.path = path
        self._decode = _decoder(shape).decode
        self.offset = 0  # the end of the last record that was read
        self._line_number = 0

    def read(self, length: int | None = None) -> Iterator[Any]:
        """New records. Bytes past `length` don't count."""
        try:
            log = self.path.open("rb", _BUFFER_BYTES)
        except OSError as error:
            raise Damaged(self.path, error.strerror or str(error)) from None
        with log:
            if length is not None and os.fstat(log.fileno()).st_size < length:
                raise Damaged(self.path, f"it once had {length} bytes, and now has fewer")
            log.seek(self.offset)
            for line in log:
                end = self.offset + len(line)
                if line[-1] != 10 or (length is not None and end > length):
                    return
                if not _sealed(line, self.offset):
                    raise self._damaged("the line fails its checksum: it was changed, or one before it was removed")
                try:
                    record = self._decode(line)
                except ValueError as error:
                    raise self._damaged(str(error)) from None
                self.offset = end
                self._line_number += 1
                yield record

    def _damaged(self, problem: str) -> Damaged:
        return Damaged(self.path, problem, self._line_number + 1)


def read_log(path: Path, shape: Any, length: int | None = None) -> Iterator[Any]:
    return Tail(path, shape).read(length)


def read_spans(path: Path, shape: Any, spans: list[tuple[int, int]]) -> list[Any]:
    """The records at these offsets and lengths."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        size = os.fstat(descriptor).st_size
        lines = [os.pread(descriptor, min(length, size), offset) for offset, length in spans]
    finally:
        os.close(descriptor)
    decode = _decoder(shape).decode
    for line, (offset, _) in zip(lines, spans, strict=True):
        if not _sealed(line, offset):
            raise Damaged(path, f"no whole record at byte {offset}")
    try:
        return [decode(line) for line in lines]
    except ValueError as error:
        raise Damaged(path, str(error)) from None
