"""Whether a model's response is a whole answer, and which part of it is."""

import re

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

from workers.agents import failures
from workers.agents.prices import is_count
from workers.context import Failed

# pydantic-ai would take <think> out wherever it stands, also from an answer that is about that tag.
# It also sends a model's reasoning back between these, so only their spacing is odd.
NO_THINKING_TAGS = ("<think> \t ", " \t </think>")
_OPENING_THOUGHT = re.compile(r"\s*<think>(.*?)</think>\s*", re.DOTALL)

_TEXTS: dict[type, tuple[str, ...]] = {TextPart: ("content",), ToolCallPart: ("tool_name", "tool_call_id")}

# Servers' own reasons to finish, which pydantic-ai doesn't know. Any other, such as "abort", leaves half an answer.
_WHOLE = re.compile(r"stop(_sequence)?|eos(_token)?|end(_turn)?|completed?|normal|tool_(calls?|use)", re.IGNORECASE)
_TOO_LONG = re.compile(r"length|max_\w*tokens", re.IGNORECASE)


def text_of(response: ModelResponse) -> str:
    return "".join(part.content for part in response.parts if isinstance(part, TextPart))


def make_storable(response: ModelResponse) -> None:
    """JSON can carry half of a surrogate pair, with which the conversation could be neither sent again nor saved."""
    for part in response.parts:
        if not all(isinstance(getattr(part, name), str) for name in _TEXTS.get(type(part), ())):
            raise Failed("provider-error", f"The provider's reply has a malformed {part.part_kind} part.")
        for name, value in vars(part).items():
            if isinstance(value, str) and not value.isascii():
                setattr(part, name, value.encode(errors="replace").decode())


def take_out_thought(response: ModelResponse) -> str:
    """For a server that may leave the model's reasoning at the start of its text."""
    first = next((part for part in response.parts if isinstance(part, TextPart)), None)
    if first is None or not (thought := _OPENING_THOUGHT.match(first.content)):
        return ""
    first.content = first.content[thought.end() :]
    return thought[1].strip()


def shortfall(response: ModelResponse) -> Failed | None:
    details = response.provider_details or {}
    said = str(details.get("finish_reason") or "")
    is_unknown = response.finish_reason is None and said and not _WHOLE.fullmatch(said)
    if response.finish_reason == "length" or (is_unknown and _TOO_LONG.search(said)):
        return failures.cut_off()
    if response.finish_reason == "content_filter":
        return failures.refused(details.get("refusal") or "")
    if response.finish_reason == "error" or response.state != "complete" or is_unknown:
        return Failed("provider-error", f"The provider didn't finish the answer: {said or 'it broke off'}.")
    if not text_of(response).strip() and not response.tool_calls:
        return failures.empty()
    return None


def is_measured(response: ModelResponse) -> bool:
    """Some servers report 0 for what they don't count, and a stream that broke off has only its first count."""
    counts = (response.usage.input_tokens, response.usage.output_tokens)
    return all(map(is_count, counts)) and any(counts) and response.state != "incomplete"
