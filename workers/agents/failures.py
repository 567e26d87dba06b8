"""How a model's request fails, whether an API or a coding agent reports it."""

from evidence.records import Trouble
from workers.context import Failed


def empty() -> Failed:
    return Failed("empty-answer", "The model gave an empty answer.")


def cut_off() -> Failed:
    remedy = "Raise the model's max_output_tokens, or ask for less."
    return Failed("cut-off-answer", f"The answer was cut off at the token limit. {remedy}")


def refused(reason: str = "") -> Failed:
    return Failed("refused-answer", f"The model refused to answer. {reason}".strip())


def meaning_of_status(status: int, message: str, wait: float | None = None) -> Trouble | Failed:
    """Trouble may pass."""
    if status == 402:
        return Trouble("quota", message, wait)
    if status == 429 and "request too large" not in message.casefold():  # more than a whole minute's tokens
        return Trouble("rate-limit", message, wait)
    if status in (502, 503, 529):
        return Trouble("unavailable", message, wait)
    if status in (408, 409) or status >= 500:
        return Trouble("error", message, wait)
    return Failed("provider-rejected" if status >= 400 else "provider-error", message)
