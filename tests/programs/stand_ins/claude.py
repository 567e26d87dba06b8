import itertools
import os
import sys

from .common import Conversation, emit, option, text_of_file

conversation = Conversation(
    option("--resume"),
    f"No conversation found with session ID: {option('--resume')}",
    url=os.environ["ANTHROPIC_BASE_URL"],
    key=os.environ["ANTHROPIC_API_KEY"],
    system=text_of_file("--append-system-prompt-file"),
    tools=option("--tools").split(",") if option("--tools") else [],
    effort=option("--effort"),
)
model, before = option("--model"), conversation.tokens
continuations = 3


def finish(text, **error):
    read, written = (now - then for now, then in zip(conversation.tokens, before, strict=True))
    used = {"inputTokens": read, "outputTokens": written, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 0}
    used |= {"costUSD": (read + 5 * written) / 1e6, "costBasis": "list" if model.startswith("claude") else "unknown"}
    if error:
        emit("assistant", message={"model": "<synthetic>", "content": [{"type": "text", "text": text}]}, **error)
    usage = {model: used} if read else {}
    emit("result", subtype="success", is_error=bool(error), result=text, model_usage_since_last_result=usage, **error)
    sys.exit(bool(error))


emit("system", subtype="init", session_id=conversation.id, model=model)
for number in itertools.count():
    reply = conversation.ask()
    if (status := reply["status"]) != 200:
        finish(f"API Error: {status} {reply['text']}", error="unknown", api_error_status=status)
    message = {"id": f"m{number}", "model": model, "usage": {"input_tokens": reply["tokens"][0], "output_tokens": 1}}
    emit("stream_event", event={"type": "message_start", "message": {**message, "content": []}})
    blocks = [{"type": "text", "text": reply["text"]}] if reply["text"] else []
    blocks += [{"type": "tool_use", "name": tool[0], "input": {"command": tool[1]}} for tool in reply["tools"]]
    for block in blocks:
        emit("assistant", message={**message, "content": [block]})
    stop = {"stop_reason": "max_tokens" if reply["cut_off"] else "tool_use" if reply["tools"] else "end_turn"}
    emit("stream_event", event={"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply["tokens"][1]}})
    for tool in reply["tools"]:
        emit("user", message={"content": [{"type": "tool_result", "content": conversation.use(*tool)}]})
    if reply["cut_off"] and (continuations := continuations - 1):
        emit("user", message={"content": [{"type": "text", "text": "Output token limit hit. Resume directly"}]})
    elif not reply["tools"]:
        finish(reply["text"])
