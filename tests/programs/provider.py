"""A scripted provider on loopback, for the coding agents and their stand-ins alike."""

import json
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.programs import wires


@dataclass
class Reply:
    text: str = ""
    tools: list = field(
        default_factory=list
    )  # ("shell", line), ("write", path, text), ("read", path), ("search", word)
    status: int = 200
    code: str = "error"
    cut_off: bool = False
    hangs: bool = False
    tokens: tuple = (100, 10)


class Provider:
    """Requests get the script's replies in order, and the last one repeats."""

    def __init__(self):
        self.asks = []
        self._script = []
        self._closing = threading.Event()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, kind, text = provider._serve(self.path.partition("?")[0], body, self.headers)
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Content-Type", kind)
                    self.send_header("Content-Length", str(len(data := text.encode())))
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *replies):
        self._script = [Reply(reply) if isinstance(reply, str) else reply for reply in replies]

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, path, body, headers):
        if not (wire := wires.BY_PATH.get(path)):
            return 404, "application/json", "{}"
        ask = wire.read(body)
        ask.body, ask.key = body, headers.get("x-api-key") or headers.get("Authorization", "").removeprefix("Bearer ")
        reply = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        self.asks.append(ask)
        if reply.hangs:
            self._closing.wait()
        if isinstance(wire, wires.Plain):
            return 200, "application/json", json.dumps(asdict(reply))
        if reply.status != 200:
            error = {"type": reply.code, "code": reply.code, "message": reply.text}
            return reply.status, "application/json", json.dumps({"type": "error", "error": error})
        events = wire.events(body, reply, f"r{len(self.asks)}")
        return 200, "text/event-stream", "".join(map(_framed, events)) + wire.ending


def _framed(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
