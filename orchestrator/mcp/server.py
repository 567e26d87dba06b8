"""The server, on the official SDK over stdio."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from evidence.errors import FanfoldError
from evidence.project import Project
from evidence.versions import own_version
from orchestrator.mcp.replies import bounded
from orchestrator.mcp.tools import READ_ONLY, TOOLS

_FAILURES = ("failed", "cancelled", "interrupted")
_MOST_CALLS = 1000  # each `wait` holds a thread, and must not keep `stop` waiting for one


def serve(project: Project) -> NoReturn:
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_describe, TOOLS)))

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await asyncio.to_thread(_call, project, params.name, params.arguments or {})

    async def converse() -> NoReturn:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_CALLS))
        server = Server("fanfold", version=own_version(), on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())
        os._exit(0)  # a thread that waits for a run must not hold the exit

    os.chdir(project.root)
    asyncio.run(converse())


def _describe(name: str) -> types.Tool:
    schema = TOOLS[name][0].model_json_schema()
    hints = types.ToolAnnotations(read_only_hint=name in READ_ONLY)
    return types.Tool(name=name, description=schema.pop("description"), input_schema=schema, annotations=hints)


def _call(project: Project, name: str, given: dict[str, Any]) -> types.CallToolResult:
    if name not in TOOLS:
        return _reply({"code": "unknown-tool", "message": f"The tools are: {', '.join(TOOLS)}."}, is_error=True)
    shape, act = TOOLS[name]
    try:
        arguments = shape.model_validate(given)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()]
        return _reply({"code": "bad-arguments", "message": "; ".join(problems)}, is_error=True)
    try:
        reply = act(project, arguments)
    except FanfoldError as error:
        return _reply({"code": error.code, "message": str(error)}, is_error=True)
    # That a run failed is what `status` is there to say. Any other tool was asked for its success.
    has_failed = name != "status" and reply.get("status") in _FAILURES and not reply.get("goes_on")
    return _reply(reply, is_error=has_failed or reply.get("ok") is False)


def _reply(value: dict[str, Any], *, is_error: bool) -> types.CallToolResult:
    short = bounded(value)
    text = types.TextContent(type="text", text=msgspec.json.encode(short).decode())
    return types.CallToolResult(content=[text], structured_content=short, is_error=is_error)
