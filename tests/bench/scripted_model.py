"""A model server for a process of its own. It prints its URL, then its count of requests for each line of input.

Its arguments: the seconds that an answer takes, and how many of the first requests are answered at once anyway.
"""

import asyncio
import gc
import resource
import sys

import uvloop

from tests.support.model_server import Ask, ModelServer, Reply

NOTE_PATH = "note.txt"
NOTE = "Refunds take five working days."
ANSWER_PREFIX = "answered: "
_OPEN_FILES = 10_240  # for 10,000 connections


def reply_to(ask: Ask, delay: float) -> Reply:
    if ask.body.get("tools"):
        if not ask.tool_results:
            return Reply(None, tools=[("read_file", {"path": NOTE_PATH})])
        if NOTE not in ask.tool_results[0]:
            return Reply(f"The tool gave: {ask.tool_results[0]}")
    return Reply(ANSWER_PREFIX + ask.prompt, delay=delay)


def main() -> None:
    delay, undelayed = map(float, sys.argv[1:])
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, hard_limit))
    # It shares the cores with what is measured.
    gc.disable()
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    server = ModelServer()
    server.script = lambda ask: reply_to(ask, delay if server.total > undelayed else 0)
    print(server.url, flush=True)
    for _ in sys.stdin:
        print(server.total, flush=True)


if __name__ == "__main__":
    main()
