"""requests.ndjson. Work that has much in common with an earlier line's is stored as its difference from that.

The difference is a zstd frame, with the earlier work's JSON as its dictionary.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from evidence.errors import Damaged
from evidence.logs import LogWriter, read_log, read_spans
from evidence.records import Request
from evidence.shapes import Line
from evidence.work import AgentWork, Work

_LONG = 1024  # characters. Less isn't worth packing.
_BASES = 8
_PROBES = 5
_PROBE_BYTES = 48

_encode = msgspec.json.Encoder().encode


class PackedWork(Line, tag="packed"):
    base: tuple[int, int]  # the earlier line's offset and length
    frame: bytes


class StoredRequest(Request):
    work: Work | PackedWork  # type: ignore[assignment]


def _dictionary(work_json: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(work_json, zstandard.DICT_TYPE_RAWCONTENT)


@dataclass(eq=False)
class _Base:
    span: tuple[int, int]
    work_json: bytes

    def resembles(self, work_json: bytes) -> bool:
        step = len(self.work_json) // (_PROBES + 1)
        probes = (self.work_json[step * n : step * n + _PROBE_BYTES] for n in range(1, _PROBES + 1))
        return sum(probe in work_json for probe in probes) >= 2

    @cached_property
    def compress(self) -> Callable[[bytes], bytes]:
        # Tables that reach back over the whole dictionary, however long it is.
        bits = min(max(len(self.work_json).bit_length() + 2, 12), 27)
        tuning = zstandard.ZstdCompressionParameters.from_level(3, window_log=bits, hash_log=bits - 3)
        dictionary = _dictionary(self.work_json)
        dictionary.precompute_compress(compression_params=tuning)
        return zstandard.ZstdCompressor(dict_data=dictionary, compression_params=tuning).compress


class RequestLog(LogWriter):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._bases: list[_Base] = []  # the last used is first

    def add(self, request: Request) -> tuple[int, int]:
        """Returns its offset and length."""
        if not _is_long(request.work):
            return self._span(request)
        work_json = _encode(request.work)
        base = next((base for base in self._bases if base.resembles(work_json)), None)
        if base is None:
            base = _Base(span := self._span(request), work_json)
        else:
            self._bases.remove(base)
            packed = PackedWork(base.span, base.compress(work_json))
            span = self._span(msgspec.structs.replace(request, work=packed))
        self._bases = [base, *self._bases[: _BASES - 1]]
        return span

    def _span(self, request: Request) -> tuple[int, int]:
        offset = self.append(request)
        return offset, self.length - offset


def _is_long(work: Work) -> bool:
    if isinstance(work, AgentWork):
        return len(work.prompt) + len(work.persona or "") >= _LONG
    return len(work.stdin or "") >= _LONG


class RequestReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unpacker = lru_cache(_BASES)(self._unpacker_for)

    def at(self, spans: list[tuple[int, int]]) -> list[Request]:
        return list(map(self._unpacked, read_spans(self._path, StoredRequest, spans)))

    def matching(self, wanted: Callable[[StoredRequest], bool], length: int | None = None) -> Iterator[Request]:
        return map(self._unpacked, filter(wanted, read_log(self._path, StoredRequest, length)))

    def _unpacked(self, request: Any) -> Request:
        if isinstance(request.work, PackedWork):
            try:
                work_json = self._unpacker(request.work.base)(request.work.frame)
                request.work = msgspec.json.decode(work_json, type=Work)
            except (zstandard.ZstdError, ValueError) as error:
                raise Damaged(self._path, f"the request of {request.execution} can't be unpacked: {error}") from None
        unpacked: Request = request
        return unpacked

    def _unpacker_for(self, base: tuple[int, int]) -> Callable[[bytes], bytes]:
        # Its bytes as they were stored: a later version might encode the same work differently.
        [line] = read_spans(self._path, _RawWork, [base])
        return zstandard.ZstdDecompressor(_dictionary(bytes(line.work))).decompress


class _RawWork(msgspec.Struct):
    work: msgspec.Raw
