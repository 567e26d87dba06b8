"""Text files, as people save them."""

import logging
from pathlib import Path
from typing import BinaryIO

from evidence.errors import Refused

MOST_BYTES = 2**30

_ENCODINGS = ("utf-8", "cp1252", "utf-16le", "utf-16be", "utf-32le", "utf-32be")


def read_bytes(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            return read_stream(file, path)
    except OSError as error:
        raise Refused("missing-file", f"Can't read {path}: {error.strerror}. Check the path.") from None


def read_stream(stream: BinaryIO, name: object) -> bytes:
    data = stream.read(MOST_BYTES + 1)
    _check_size(len(data), name)
    return data


def _check_size(size: int, name: object) -> None:
    if size > MOST_BYTES:
        raise Refused("too-large", f"{name} is over 1 GiB. Split it into several runs.")


def decode(data: bytes, name: object) -> str:
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # it warns of an empty file
    # A byte-order mark decides, then the first encoding that fits. Scoring them would misread some valid UTF-8.
    found = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = found.unicode_markup
    if (
        text is None
        or "\0" in text
        or (text and found.contains_replacement_characters)
        or found.original_encoding not in _ENCODINGS
    ):
        problem = "is not text in UTF-8, UTF-16 or Windows-1252, or has NUL characters"
        raise Refused("not-text", f"{name} {problem}. Save it as plain text in UTF-8.")
    return text


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)
