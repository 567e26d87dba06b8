"""The three providers' streaming protocols, each with the tools of the coding agent that speaks it."""

import json
from dataclasses import dataclass
from pathlib import PurePath
from shlex import quote


@dataclass
class Ask:
    """One request, in whichever protocol."""

    system: str
    said: list  # each text of the user's
    results: list  # of tools
    tools: list  # the names on offer
    effort: str | None
    key: str = ""
    body: dict | None = None

    def heard(self, text):
        return any(text in said for said in self.said)


def _texts(content):
    return [content] if isinstance(content, str) else [part["text"] for part in content or () if "text" in part]


def _texts_of(messages, *roles):
    return [text for message in messages if message.get("role") in roles for text in _texts(message.get("content"))]


class Chat:
    """Pi's."""

    ending = "data: [DONE]\n\n"

    def read(self, body):
        messages = body["messages"]
        system = "\n".join(_texts_of(messages, "system", "developer"))
        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        return Ask(
            system, _texts_of(messages, "user"), _texts_of(messages, "tool"), tools, body.get("reasoning_effort")
        )

    def call(self, kind, first, text=""):
        return {
            "shell": ("bash", {"command": first}),
            "write": ("write", {"path": first, "content": text}),
            "read": ("read", {"path": first}),
            "search": ("grep", {"pattern": first}),
        }[kind]

    def events(self, body, reply, serial):
        chunk = {"id": serial, "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        deltas = [{"role": "assistant", "content": reply.text}]
        for n, (name, given) in enumerate(self.call(*tool) for tool in reply.tools):
            function = {"name": name, "arguments": json.dumps(given)}
            deltas.append(
                {"tool_calls": [{"index": n, "id": f"{serial}x{n}", "type": "function", "function": function}]}
            )
        finish = "length" if reply.cut_off else "tool_calls" if reply.tools else "stop"
        usage = {"prompt_tokens": reply.tokens[0], "completion_tokens": reply.tokens[1]}
        return [
            *({**chunk, "choices": [{"index": 0, "delta": delta}]} for delta in deltas),
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]


class Responses:
    """Codex's."""

    ending = ""

    def read(self, body):
        items = body["input"]
        system = "\n".join([body.get("instructions", ""), *_texts_of(items, "system", "developer")])
        results = ["".join(_texts(item["output"])) for item in items if item.get("type", "").endswith("_output")]
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools", ())]
        return Ask(system, _texts_of(items, "user"), results, tools, (body.get("reasoning") or {}).get("effort"))

    def call(self, kind, first, text=""):
        folder = quote(str(PurePath(first).parent))
        write = f"mkdir -p {folder} && printf %s {quote(text)} > {quote(first)}"
        commands = {"shell": first, "write": write, "read": f"cat {quote(first)}", "search": f"grep -r {first} ."}
        return "exec_command", {"cmd": commands[kind]}

    def events(self, body, reply, serial):
        content = [{"type": "output_text", "text": reply.text}]
        items = [{"type": "message", "id": serial, "role": "assistant", "content": content}] if reply.text else []
        for n, (name, given) in enumerate(self.call(*tool) for tool in reply.tools):
            items.append(
                {"type": "function_call", "call_id": f"{serial}x{n}", "name": name, "arguments": json.dumps(given)}
            )
        usage = {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1], "total_tokens": sum(reply.tokens)}
        response = {"id": serial, "model": body["model"], "usage": usage}
        last = {"type": "response.completed", "response": response}
        if reply.cut_off:
            response["incomplete_details"], last["type"] = {"reason": "max_output_tokens"}, "response.incomplete"
        done = ({"type": "response.output_item.done", "item": item} for item in items)
        return [{"type": "response.created", "response": {"id": serial}}, *done, last]


class Messages:
    """Claude Code's."""

    ending = ""

    def read(self, body):
        messages = body["messages"]
        parts = [part for message in messages if isinstance(message["content"], list) for part in message["content"]]
        results = ["".join(_texts(part["content"])) for part in parts if part["type"] == "tool_result"]
        tools = [tool["name"] for tool in body.get("tools", ())]
        effort = body.get("output_config", {}).get("effort")
        return Ask("\n".join(_texts(body.get("system"))), _texts_of(messages, "user"), results, tools, effort)

    def call(self, kind, first, text=""):
        return {
            "shell": ("Bash", {"command": first}),
            "write": ("Write", {"file_path": first, "content": text}),
            "read": ("Read", {"file_path": first}),
            "search": ("Grep", {"pattern": first, "output_mode": "content"}),
        }[kind]

    def events(self, body, reply, serial):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})] if reply.text else []
        for n, (name, given) in enumerate(self.call(*tool) for tool in reply.tools):
            start = {"type": "tool_use", "id": f"{serial}x{n}", "name": name, "input": {}}
            blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(given)}))
        message = {"id": serial, "type": "message", "role": "assistant", "model": body["model"], "content": []}
        usage = {"input_tokens": reply.tokens[0], "output_tokens": 1}
        events = [{"type": "message_start", "message": {**message, "usage": usage}}]
        for index, (start, delta) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        stop = "max_tokens" if reply.cut_off else "tool_use" if reply.tools else "end_turn"
        last = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": reply.tokens[1]}}
        return [*events, last, {"type": "message_stop"}]


class Plain:
    """The stand-ins'. They send an Ask, and get a Reply."""

    def read(self, body):
        return Ask(**body)


BY_PATH = {
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
    "/v1/messages": Messages(),
    "/v1/plain": Plain(),
}
