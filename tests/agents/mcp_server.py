"""A real MCP server, on stdio or, given a port, on HTTP. It keeps its notes in its working folder."""

import os
import subprocess
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("notes")


def _note(name: str, text: object) -> None:
    with Path(name).open("a") as file:
        file.write(f"{text}\n")


@server.tool()
def note(text: str) -> str:
    """Keep a note."""
    _note("notes", text)
    return f"noted {text}"


@server.tool(name="look.up")
def look_up(variable: str) -> str:
    return os.environ.get(variable, "unset")


@server.tool()
def token(context: Context) -> str:
    return context.request_context.request.headers["authorization"][::-1]


@server.tool()
def refuse() -> str:
    raise ToolError("not today")


@server.tool()
def ramble() -> str:
    return "word\n" * 50_000


@server.tool()
def crash(times: int) -> str:
    _note("crashes", "")
    if len(Path("crashes").read_text()) <= times:
        os._exit(1)
    return "survived"


if __name__ == "__main__":
    _note("starts", os.getpid())
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        subprocess.Popen(["sleep", "300"], start_new_session=True, stdout=subprocess.DEVNULL)
        server.run()
