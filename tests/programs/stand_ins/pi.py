import json
import os

from .common import Conversation, emit, option, text_of_file

provider = json.loads(os.environ["FANFOLD_PI_GUARD"])["provider"]
conversation = Conversation(
    option("--session"),
    f"No session found matching '{option('--session')}'",
    url=provider["baseUrl"],
    key=os.environ[provider["apiKey"][1:]],
    system=text_of_file("--append-system-prompt"),
    tools=option("--tools").split(",") if option("--tools") else [],
    effort=option("--thinking"),
)


def end_message(content, stop, tokens, **more):
    usage = {"input": tokens[0], "output": tokens[1], "cacheRead": 0, "cacheWrite": 0, "totalTokens": sum(tokens)}
    message = {"role": "assistant", "content": content, "model": option("--model").partition("/")[2], **more}
    emit("message_end", message={**message, "usage": {**usage, "cost": {"total": 0}}, "stopReason": stop})


emit("session", version=3, id=conversation.id)
emit("agent_start")
while True:
    emit("turn_start")
    emit("message_end", message={"role": "user", "content": [{"type": "text", "text": conversation.said[-1]}]})
    reply = conversation.ask()
    if reply["status"] != 200:
        error = json.dumps({"type": reply["code"], "code": reply["code"], "message": reply["text"]})
        end_message([], "error", (0, 0), errorMessage=f"{reply['status']}: {error}")
        break
    stop = "length" if reply["cut_off"] else "toolUse" if reply["tools"] else "stop"
    end_message([{"type": "text", "text": reply["text"]}], stop, reply["tokens"])
    for tool in reply["tools"]:
        emit("tool_execution_start", toolName=tool[0], args={"command": tool[1]})
        emit("tool_execution_end", result={"content": [{"type": "text", "text": conversation.use(*tool)}]})
    if not reply["tools"]:
        break
emit("agent_end", willRetry=False)
emit("agent_settled", aborted=False)
