"""What an error of a model's API means."""

from pydantic_ai import exceptions

from evidence.records import Trouble
from workers.agents.connections import was_connected
from workers.context import Failed

_GATEWAY_GAVE_UP = (504, 524)  # the model behind it may have gone on


def status_of(error: exceptions.ModelAPIError) -> int | None:
    return error.status_code if isinstance(error, exceptions.ModelHTTPError) else None


def trouble_of(error: exceptions.ModelAPIError, base_url: str | None) -> Trouble:
    """For an error that may pass. Any other raises Failed."""
    status, wait = status_of(error) or 0, error.retry_after
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return Trouble("quota", str(error), wait)
    if status == 429 and "request too large" in str(error).casefold():  # more than a whole minute's tokens
        raise Failed("provider-rejected", str(error)) from None
    if isinstance(error, exceptions.ModelRateLimitError) or status == 429:
        return Trouble("rate-limit", str(error), wait)
    if isinstance(error, exceptions.ModelConnectionError):
        if may_be_billed(error):
            return Trouble("unavailable", f"The connection to {base_url} broke before the answer had come.", wait)
        return Trouble("unreachable", f"No answer from {base_url}: {error} Check that it is running.", wait)
    if isinstance(error, exceptions.ModelUnavailableError) or status in (502, 503, 529):
        return Trouble("unavailable", str(error), wait)
    if isinstance(error, exceptions.ModelServerError) or status in (408, 409) or status >= 500:
        return Trouble("error", str(error), wait)
    if isinstance(error, exceptions.ModelEmptyResponseError):
        raise Failed("empty-answer", "The model gave an empty answer.") from None
    raise Failed("provider-rejected" if 400 <= status < 500 else "provider-error", str(error)) from None


def may_be_billed(error: exceptions.ModelAPIError) -> bool:
    """The request may have been served, though no usage came back."""
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect") or was_connected(error)
    return error.in_stream or status_of(error) in (None, 200, *_GATEWAY_GAVE_UP)


def rejects_schemas(error: exceptions.ModelAPIError) -> bool:
    """Some OpenAI-compatible servers have no structured output. The instructions then stand alone."""
    return status_of(error) in (400, 422) and any(word in str(error.body) for word in ("response_format", "schema"))
