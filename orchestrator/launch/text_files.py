"""Text files, as people save them."""

import re
from pathlib import Path
from typing import BinaryIO

from evidence.errors import Refused

MOST_BYTES = 2**30

_PIECE_BYTES = 2**20
_ENCODINGS = ("utf-8", "cp1252", "utf-16le", "utf-16be", "utf-32le", "utf-32be")
_PUNCTUATION = "\xa0«»„“”‘’…–—•·€£".encode("cp1252")  # noqa: RUF001
# Nearly any bytes pass for Windows-1252. These are UTF-8's accents and quotes, or a word in another alphabet.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]|[^\0-\x7f%s]{4}" % _PUNCTUATION)


def read_bytes(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            return read_stream(file, path)
    except OSError as error:
        raise Refused("missing-file", f"Can't read {path}: {error.strerror}. Check the path.") from None


def read_stream(stream: BinaryIO, name: object) -> bytes:
    pieces: list[bytes] = []
    while piece := stream.read(_PIECE_BYTES):
        _check_size(len(pieces) * _PIECE_BYTES + len(piece), name)
        pieces.append(piece)
    return b"".join(pieces)


def _check_size(size: int, name: object) -> None:
    if size > MOST_BYTES:
        raise Refused("too-large", f"{name} is over 1 GiB. Split it into several runs.")


def as_utf8(data: bytes, name: object) -> bytes:
    if data.isascii() and 0 not in data:  # as most settings and prompts are, which spares their runs the import
        return data
    from bs4.dammit import UnicodeDammit

    # A byte-order mark decides, then the first encoding that fits. Scoring them would misread some valid UTF-8.
    found = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = found.unicode_markup
    if text is None or "\0" in text:
        problem = "is not text in UTF-8, UTF-16 or Windows-1252, or has NUL characters"
    elif (
        found.contains_replacement_characters
        or found.original_encoding not in _ENCODINGS
        or (found.original_encoding == "cp1252" and _NOT_WESTERN.search(data))
    ):
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        problem = f"is not text in UTF-8 at line {line:,}, and is not in UTF-16 or Windows-1252 either"
    else:
        return text.encode()
    raise Refused("not-text", f"{name} {problem}. Save it as plain text in UTF-8.")


def read_text(path: Path) -> str:
    return as_utf8(read_bytes(path), path).decode()
