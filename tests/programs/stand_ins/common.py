import json
import os
import socket
import subprocess
import sys
from pathlib import Path


def option(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


def text_of_file(name):
    return Path(path).read_text() if (path := option(name)) else ""


def emit(kind, /, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


class Conversation:
    def __init__(self, resumed, lost, *, url, key, system, tools, effort):
        self.id = resumed or os.urandom(8).hex()
        self._path = Path.home() / ".sessions" / self.id
        if resumed and not self._path.exists():
            sys.exit(lost)
        saved = json.loads(self._path.read_text()) if resumed else {"said": [], "results": [], "tokens": [0, 0]}
        self.said, self.results, self.tokens = saved["said"], saved["results"], saved["tokens"]
        self.said.append(sys.stdin.read())
        self._port, self._key = int(url.split("/")[2].split(":")[1]), key
        self._fixed = {"system": system, "tools": tools, "effort": effort}

    def ask(self):
        """Without http.client, whose import would take longer than all the rest."""
        self._save()
        body = json.dumps({**self._fixed, "said": self.said, "results": self.results})
        head = f"POST /v1/plain HTTP/1.0\r\nx-api-key: {self._key}\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self._port)) as connection:
            connection.sendall((head + body).encode())
            reply = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
        if reply["status"] == 200:
            self.tokens = [before + now for before, now in zip(self.tokens, reply["tokens"], strict=True)]
        self._save()
        return reply

    def use(self, kind, first, text=""):
        if kind == "shell":
            # As the real ones do, so that killing its process group isn't enough.
            result = subprocess.run(first, shell=True, capture_output=True, text=True, start_new_session=True).stdout
        else:
            result = Path(first).read_text() if kind == "read" else f"Wrote {Path(first).write_text(text)} bytes"
        self.results.append(result)
        return result

    def _save(self):
        self._path.parent.mkdir(exist_ok=True)
        self._path.write_text(json.dumps({"said": self.said, "results": self.results, "tokens": self.tokens}))
