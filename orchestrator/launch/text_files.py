"""Text files, as people save them."""

from pathlib import Path

from evidence.errors import Refused

MOST_BYTES = 2**30

# With every encoding as a candidate, a small file from Windows is often taken for another language's.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = b"" if path.stat().st_size > MOST_BYTES else file.read(MOST_BYTES + 1)
            if max(len(data), path.stat().st_size) > MOST_BYTES:
                raise Refused("too-large", f"{path} is over 1 GiB. Split it into several runs.")
            return data
    except OSError as error:
        raise Refused("missing-file", f"Can't read {path}: {error.strerror}. Check the path.") from None


def decode(data: bytes, name: object) -> str:
    from charset_normalizer import from_bytes

    # The threshold is how much of a mess the text may look; code and logs are legitimately a mess.
    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False).best()
    text = None if best is None else str(best)
    if text is None or "\0" in text:
        raise Refused("not-text", f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)
