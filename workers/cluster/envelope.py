"""An execution as a task of Celery's protocol 2, in kombu's envelope.

kombu's Producer would cost a quarter of a run's CPU, and a Redis command for each task.
"""

import msgspec

from evidence.records import Reference
from workers.cluster import keys

_NO_CANVAS = {"callbacks": None, "errbacks": None, "chain": None, "chord": None}
_LABEL_CHARACTERS = 80


class _Headers(msgspec.Struct):
    id: str = ""


class _Message(msgspec.Struct):
    headers: _Headers = msgspec.field(default_factory=_Headers)


def wrap(reference: Reference, run_id: str, label: str, queue: str) -> bytes:
    shown = f"(run={run_id!r}, label={label[:_LABEL_CHARACTERS]!r})"
    return msgspec.json.encode(
        {
            "body": msgspec.json.encode((reference, {}, _NO_CANVAS)),  # msgspec writes bytes as base64
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": {"task": keys.TASK, "id": reference.execution, "argsrepr": shown, "kwargsrepr": "{}"},
            "properties": {
                "body_encoding": "base64",
                "delivery_tag": reference.execution,
                "delivery_info": {"exchange": "", "routing_key": queue},
            },
        }
    )


def execution_in(message: bytes) -> str:
    """Empty for a message that isn't ours."""
    try:
        return msgspec.json.decode(message, type=_Message).headers.id
    except ValueError:
        return ""
