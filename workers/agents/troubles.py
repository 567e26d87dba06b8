"""What an error of a model's API means."""

import re

from pydantic_ai import exceptions

from evidence.records import Trouble
from workers.agents import failures
from workers.agents.connections import was_connected
from workers.context import Failed

_GATEWAY_GAVE_UP = (504, 524)  # the model behind it may have gone on
_FRACTION = re.compile(r"\d{1,6}\.\d+")
_OF_SCHEMAS = re.compile(r"response_format|output_config|schema|grammar", re.IGNORECASE)
# pydantic-ai also knows these by a provider's own codes, and in a stream, where there is no status.
_USUAL_STATUSES = {
    exceptions.ModelQuotaExceededError: 402,
    exceptions.ModelRateLimitError: 429,
    exceptions.ModelUnavailableError: 503,
}


def status_of(error: exceptions.ModelAPIError) -> int | None:
    return error.status_code if isinstance(error, exceptions.ModelHTTPError) else None


def meaning_of(error: exceptions.ModelAPIError, base_url: str | None) -> Trouble | Failed:
    """Trouble may pass."""
    if isinstance(error, exceptions.ModelConnectionError):
        if may_be_billed(error):  # so it uses up retries: as an outage, it could be paid for without end
            return Trouble("error", f"The connection to {base_url} broke before the answer had come.")
        return Trouble("unreachable", f"No answer from {base_url}: {error} Check that it is running.")
    if isinstance(error, exceptions.ModelEmptyResponseError):
        return failures.empty()
    usual = (status for kind, status in _USUAL_STATUSES.items() if isinstance(error, kind))
    status = next(usual, status_of(error) or 0)
    if isinstance(error, exceptions.ModelServerError):
        status = max(status, 500)  # a 502 is one too, and means an outage
    return failures.meaning_of_status(status, str(error), _wait_asked(error))


def _wait_asked(error: exceptions.ModelAPIError) -> float | None:
    """pydantic-ai reads Retry-After in milliseconds, whole seconds and dates, but not with a fraction."""
    asked = (getattr(error, "headers", None) or {}).get("retry-after", "")
    return float(asked) if error.retry_after is None and _FRACTION.fullmatch(asked) else error.retry_after


def may_be_billed(error: exceptions.ModelAPIError) -> bool:
    """The request may have been served, though no usage came back."""
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect") or was_connected(error)
    return error.in_stream or status_of(error) in (None, 200, *_GATEWAY_GAVE_UP)


def rejects_schemas(error: exceptions.ModelAPIError) -> bool:
    """Some servers have no structured output, and others limit a schema's size. The instructions then stand alone."""
    return status_of(error) in (400, 422) and bool(_OF_SCHEMAS.search(str(error.body)))
