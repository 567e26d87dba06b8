"""A model server for a process of its own. It prints its URL, and its count of requests once its input ends."""

import sys

from tests.support.model_server import Ask, ModelServer, Reply

NOTE_PATH = "note.txt"
NOTE = "Refunds take five working days."
ANSWER_PREFIX = "answered: "


def script(ask: Ask) -> Reply | str:
    if ask.body.get("tools"):
        if not ask.tool_results:
            return Reply(None, tools=[("read_file", {"path": NOTE_PATH})])
        if NOTE not in ask.tool_results[0]:
            return f"The tool gave: {ask.tool_results[0]}"
    return ANSWER_PREFIX + ask.prompt


def main() -> None:
    server = ModelServer()
    server.script = script
    print(server.url, flush=True)
    sys.stdin.read()
    print(server.total)


if __name__ == "__main__":
    main()
