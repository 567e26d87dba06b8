"""The tools of MCP servers. A worker has one connection to each server, which its calls share."""

import hashlib
import json
import re
from functools import partial
from typing import Any

import msgspec
from mcp import MCPError, types

from evidence.work import McpServer
from workers.context import Context, CutOff, Failed
from workers.tools.mcp_connection import Connection, Lost, connect
from workers.tools.paging import abridge
from workers.tools.tool import Scope, Tool, ToolError

_NAME_CHARACTERS = 64  # the most that providers take


async def tools_of(servers: tuple[McpServer, ...], context: Context) -> list[Tool]:
    tools: list[Tool] = []
    for server in servers:
        connection = await _connection(server, context)
        connection.tools = connection.tools or [_as_tool(server, listed) for listed in connection.listed]
        tools += connection.tools
    return tools


async def _connection(server: McpServer, context: Context) -> Connection:
    identity = (msgspec.json.encode(server), context.request.key_variables)
    opening = partial(connect, server, context.root, context.environment)
    return await context.clients.get(identity, opening, is_usable=lambda connection: connection.is_open)


def _as_tool(server: McpServer, listed: types.Tool) -> Tool:
    wanted = f"{server.name}__{listed.name}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if name != wanted or len(name) > _NAME_CHARACTERS:
        name = f"{name[: _NAME_CHARACTERS - 7]}_{hashlib.sha256(wanted.encode()).hexdigest()[:6]}"
    # A server's own word that a tool only reads is a hint, so only the settings count.
    run = partial(_call, server, listed.name)
    return Tool(name, listed.description or "", listed.input_schema, run, effect=not server.read_only)


async def _call(server: McpServer, name: str, arguments: dict[str, Any], scope: Scope) -> str:
    for is_last_try in (False, True):
        connection = await _connection(server, scope.context)
        try:
            result = await connection.call(name, arguments, scope.context.progress)
            break
        except Lost as loss:
            message = f"The MCP server {server.name} was lost during {name}. {loss}".strip()
            if loss.may_have_run and not server.read_only:
                raise CutOff("tool-unavailable", message) from None
            if is_last_try:
                raise Failed("tool-unavailable", message) from None
        except (MCPError, ValueError, RuntimeError) as error:
            raise ToolError(abridge(str(error), scope)) from None
    text = abridge(_text_of(result), scope)
    if result.is_error:
        raise ToolError(text)
    return text


def _text_of(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_text_of_block, result.content)) or "[No output.]"


def _text_of_block(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[A link to {block.uri}]"
    return f"[Content of type {block.type}, which can't be shown.]"
