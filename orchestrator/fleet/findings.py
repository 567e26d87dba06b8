"""What `fanfold doctor` reports."""

from typing import Literal

from msgspec import Struct

_LEAST_BYTES = 100 * 10**6
_AMPLE_BYTES = 10**9


class Finding(Struct):
    level: Literal["ok", "warning", "failure"]
    subject: str
    text: str  # unless it is ok, this ends with the remedy


def disk_finding(subject: str, free_bytes: int) -> Finding:
    text = f"{free_bytes / 1e9:,.2f} GB are free."
    if free_bytes >= _AMPLE_BYTES:
        return Finding("ok", subject, text)
    level: Literal["warning", "failure"] = "warning" if free_bytes >= _LEAST_BYTES else "failure"
    return Finding(level, subject, f"{text} A run stops when the disk is full. Make room, as with `fanfold prune`.")
