"""What a provider's error means. Coding agents pass on little of it but its text."""

import re

from evidence.records import Trouble
from workers.agents import failures
from workers.context import Context, Failed
from workers.tools.processes import Ended

_STDERR_SHOWN = 1000
_STATUS = re.compile(r"(?:^|status:? |API Error: |error \()([45]\d\d)\b", re.IGNORECASE)
_QUOTA = re.compile(r"insufficient_quota|quota exceeded|usage limit|credit balance|hit your .*limit", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate.?limit|too many requests", re.IGNORECASE)
_UNREACHABLE = re.compile(r"ECONNREFUSED|ENOTFOUND|connection refused|error sending request", re.IGNORECASE)
_UNAVAILABLE = re.compile(r"overloaded|at capacity|connection error|disconnected|timed? ?out", re.IGNORECASE)
_REJECTED = re.compile(r"invalid_request|context.(window|length)|prompt is too long", re.IGNORECASE)
_NO_LOGIN = re.compile(r"not logged in|no API key", re.IGNORECASE)
_FILTERED = re.compile(r"content.?filter", re.IGNORECASE)


def meaning_of(message: str, status: int | None = None) -> Trouble | Failed:
    """Trouble may pass."""
    found = _STATUS.search(message)
    status = status or (int(found[1]) if found else 0)
    if _QUOTA.search(message):
        return Trouble("quota", message)
    if _NO_LOGIN.search(message):
        return Failed("model-unavailable", f"{message}. Log in, or set its key, where its calls execute.")
    if status := status or (429 if _RATE_LIMIT.search(message) else 400 if _REJECTED.search(message) else 0):
        return failures.meaning_of_status(status, message)
    if _FILTERED.search(message):
        return failures.refused()
    if _UNREACHABLE.search(message):
        return Trouble("unreachable", message)
    return Trouble("unavailable" if _UNAVAILABLE.search(message) else "error", message)


def how_it_ended(ended: Ended, context: Context) -> str:
    how = f"exited with {ended.exit_code}" if ended.exit_code >= 0 else f"was killed by signal {-ended.exit_code}"
    # Scrubbed first, since the cut could fall inside a key.
    said = context.redactor.text(ended.stderr).strip()[-_STDERR_SHOWN:]
    return f"{how}: {said}" if said else f"{how}."
