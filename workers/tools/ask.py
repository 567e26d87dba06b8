"""The tool with which an agent asks the operator."""

from typing import Any

import msgspec

from evidence.records import Inquiry, Query
from workers.context import Suspended
from workers.tools.tool import Scope, Tool, ToolError

_MOST_QUESTIONS = 20
_DECLINED = "The operator declined to answer. Go on without an answer, and say so in your own."


async def _ask(arguments: dict[str, Any], scope: Scope) -> str:
    context = scope.context
    try:
        queries = msgspec.convert(context.redactor.value(arguments.get("questions")), list[Query])
    except msgspec.ValidationError as error:
        raise ToolError(f"`questions` must be a list of objects, each with a `question`: {error}") from None
    if not 0 < len(queries) <= _MOST_QUESTIONS or not all(query.question.strip() for query in queries):
        raise ToolError(f"Ask from 1 to {_MOST_QUESTIONS} questions, none of them blank.")
    reply = await context.ask(Inquiry(queries), timed=True)
    if not (reply and reply.granted):
        raise Suspended("nobody could pass its question on")
    answers = msgspec.json.decode(reply.text, type=list[str | None])
    exchanges = zip(queries, answers, strict=True)
    return "\n\n".join(f"Question: {q.question}\n" + (_DECLINED if a is None else f"Answer: {a}") for q, a in exchanges)


ASK_OPERATOR = Tool(
    "ask_operator",
    "Ask the person who runs this job, and wait for the answers. Use it only for what you can't decide or find out "
    "yourself, and put all your questions in one call. With options, the answer is one of them.",
    {
        "type": "object",
        "properties": {
            "questions": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {
                        "question": {"type": "string"},
                        "options": {"type": "array", "items": {"type": "string"}},
                    },
                    "required": ["question"],
                },
            }
        },
        "required": ["questions"],
    },
    _ask,
)
