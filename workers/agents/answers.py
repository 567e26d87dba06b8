"""What a typed answer must look like, and checking one. No provider is trusted to have done so."""

import json
import re
from typing import Any

from evidence.records import AgentWork

_FENCE = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)


class InvalidAnswer(ValueError):
    """Its message is written for the model, as the correction."""


def schema_of(work: AgentWork) -> dict[str, Any] | None:
    """Providers want an object at the root."""
    if not work.choice:
        return None
    return {
        "type": "object",
        "properties": {"response": {"type": "string", "enum": list(work.choice)}},
        "required": ["response"],
        "additionalProperties": False,
    }


def instructions_for(work: AgentWork) -> str:
    return f'Reply with only the JSON object {{"response": CHOICE}}, where CHOICE is one of {_listed(work)}.'


def accept(work: AgentWork, text: str) -> Any:
    if not work.choice:
        return text
    answer: Any = text.strip()
    if answer in work.choice:
        return answer
    if fenced := _FENCE.fullmatch(answer):
        answer = fenced[1]
    try:
        decoded = json.loads(answer)
    except (ValueError, RecursionError):
        decoded = answer
    if isinstance(decoded, dict) and len(decoded) == 1:
        [decoded] = decoded.values()
    answer = decoded if isinstance(decoded, str) else json.dumps(decoded)
    if answer in work.choice:
        return answer
    near = [choice for choice in work.choice if _plain(choice) == _plain(answer)]
    if len(near) == 1:
        return near[0]
    raise InvalidAnswer(f"The answer is not one of {_listed(work)}.")


def _plain(text: str) -> str:
    return text.strip(" \n.*`'\"").casefold()


def _listed(work: AgentWork) -> str:
    return json.dumps(work.choice, ensure_ascii=False)
