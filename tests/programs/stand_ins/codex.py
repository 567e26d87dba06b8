import itertools
import os
import sys
import tomllib

from .common import Conversation, emit, option

if "sandbox" in sys.argv:
    sys.exit()
given = (value for flag, value in itertools.pairwise(sys.argv) if flag == "--config")
settings = tomllib.loads("\n".join(given))
provider = settings["model_providers"][settings["model_provider"]]
conversation = Conversation(
    option("resume"),
    f"Error: thread/resume: thread/resume failed: no rollout found for thread id {option('resume')}",
    url=provider["base_url"],
    key=os.environ[provider["env_key"]],
    system=settings.get("developer_instructions", ""),
    tools=["exec_command"] if settings["features"].get("shell_tool", True) else [],
    effort=settings.get("model_reasoning_effort"),
)
ids = (f"item_{n}" for n in itertools.count())


def fail(message):
    emit("error", message=message)
    emit("turn.failed", error={"message": message})
    sys.exit(1)


emit("thread.started", thread_id=conversation.id)
emit("item.completed", item={"id": next(ids), "type": "error", "message": "Model metadata for `m` not found."})
emit("turn.started")
while True:
    reply = conversation.ask()
    if reply["status"] == 429:
        fail("exceeded retry limit, last status: 429 Too Many Requests")
    if reply["status"] != 200:
        fail(f"unexpected status {reply['status']} Error: {reply['text']}, url: {provider['base_url']}/responses")
    if reply["text"]:
        emit("item.completed", item={"id": next(ids), "type": "agent_message", "text": reply["text"]})
    if reply["cut_off"]:
        fail("Incomplete response returned, reason: max_output_tokens")
    for tool in reply["tools"]:
        item = {"id": next(ids), "type": "command_execution", "command": f"/bin/bash -lc '{tool[1]}'"}
        emit("item.started", item={**item, "aggregated_output": "", "status": "in_progress"})
        emit("item.completed", item={**item, "aggregated_output": conversation.use(*tool), "status": "completed"})
    if not reply["tools"]:
        break
emit("turn.completed", usage={"input_tokens": conversation.tokens[0], "output_tokens": conversation.tokens[1]})
