"""One connection to an MCP server, over stdio or HTTP, and the life of its process."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO, TypeVar, cast

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from evidence.work import McpServer
from workers.context import Failed
from workers.tools import reaper
from workers.tools.threads import in_thread
from workers.tools.tool import Tool

T = TypeVar("T")

_START_SECONDS = 120.0  # npx and uvx may have to install the server first
_ERRORS_SHOWN = 2000
# A call's own timeout and stall_seconds bound a slow tool.
_HTTP_TIMEOUT = httpx2.Timeout(None, connect=30)

# The SDK logs what a server sends, which may hold keys.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())
logging.getLogger("mcp.client").propagate = False


class Lost(Exception):
    def __init__(self, last_words: str, *, may_have_run: bool) -> None:
        super().__init__(last_words)
        self.may_have_run = may_have_run


class Connection:
    """A task of its own holds it open, since the SDK's client must be left by the task that entered it."""

    _client: Client

    def __init__(self, server: McpServer, root: Path, environment: dict[str, str]) -> None:
        self.listed: list[types.Tool] = []
        self.tools: list[Tool] = []
        self._server = server
        self._opened = asyncio.Future[None]()
        self._closing = asyncio.Event()
        self._errors: IO[bytes] | None = None
        self._last_words = ""
        self._holder = asyncio.create_task(self._hold(root, environment))

    @property
    def is_open(self) -> bool:
        return not (self._closing.is_set() or self._holder.done())

    async def open(self) -> None:
        try:
            await asyncio.wait([self._opened, self._holder], timeout=_START_SECONDS, return_when="FIRST_COMPLETED")
        finally:
            if not self._opened.done():
                self._holder.cancel()
                await asyncio.wait([self._holder])
        if not self._opened.done():
            reason = self._last_words or f"It didn't answer within {_START_SECONDS:g} s."
            raise Failed("tool-unavailable", f"Can't connect to the MCP server {self._server.name}. {reason}")

    async def close(self) -> None:
        self._closing.set()
        await asyncio.wait([self._holder])

    async def call(self, name: str, arguments: dict[str, Any], on_progress: Callable[[], None]) -> types.CallToolResult:
        async def progressed(progress: float, total: float | None, message: str | None) -> None:
            on_progress()

        if not self._server.read_only:
            # A server that died while idle has changed nothing, and must not leave the call unconfirmed.
            with suppress(MCPError):
                await self._send(self._client.list_tools, is_the_call=False)
        return await self._send(
            partial(self._client.call_tool, name, arguments, progress_callback=progressed), is_the_call=True
        )

    async def _send(self, request: Callable[[], Awaitable[T]], *, is_the_call: bool) -> T:
        if not self.is_open:
            raise Lost(self._last_words, may_have_run=False)
        try:
            return await request()
        except (ConnectionClosedError, SessionNotFoundError) as error:
            # Over HTTP, one broken request says nothing about the others in flight, which closing would cut off.
            if self._server.command or isinstance(error, SessionNotFoundError):
                await self.close()
            may_have_run = is_the_call and isinstance(error, ConnectionClosedError)
            raise Lost(self._last_words or _describe(error), may_have_run=may_have_run) from None

    async def _hold(self, root: Path, environment: dict[str, str]) -> None:
        async with AsyncExitStack() as stack:
            try:
                transport = self._over_http(stack) if self._server.url else self._over_stdio(stack, root, environment)
                async with Client(transport, cache=None, validate_tool_results=False) as self._client:
                    await self._list_tools()
                    self._opened.set_result(None)
                    await self._closing.wait()
            except Exception as error:
                self._last_words = _describe(error)
            self._last_words = f"{self._last_words} {self._printed()}".strip()

    def _over_http(self, stack: AsyncExitStack) -> Any:
        variable, headers = self._server.api_key_env, {}
        if variable:
            headers["Authorization"] = f"Bearer {_required(variable).strip()}"
        http = httpx2.AsyncClient(headers=headers, timeout=_HTTP_TIMEOUT, limits=httpx2.Limits())
        stack.push_async_callback(http.aclose)
        return streamable_http_client(self._server.url or "", http_client=http, keep_open_on_network_error=True)

    def _over_stdio(self, stack: AsyncExitStack, root: Path, environment: dict[str, str]) -> Any:
        mark = reaper.new_mark()
        granted = {variable: _required(variable) for variable in self._server.env}
        program, *arguments = self._server.command
        parameters = StdioServerParameters(
            command=program, args=arguments, cwd=root, env={**environment, **granted, reaper.VARIABLE: mark}
        )
        # The SDK leaves a server's children alone if the server itself exits in time.
        stack.push_async_callback(in_thread, partial(reaper.end_marked, (mark,), []))
        self._errors = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        return stdio_client(parameters, cast(TextIO, self._errors))

    async def _list_tools(self) -> None:
        cursor: str | None = None
        seen: set[str | None] = set()
        while cursor not in seen:
            seen.add(cursor)
            listing = await self._client.list_tools(cursor=cursor)
            self.listed += listing.tools
            cursor = listing.next_cursor

    def _printed(self) -> str:
        if self._errors is None:
            return ""
        start = max(os.fstat(self._errors.fileno()).st_size - _ERRORS_SHOWN, 0)
        text = os.pread(self._errors.fileno(), _ERRORS_SHOWN, start).decode(errors="replace")
        text = (text.partition("\n")[2] if start else text).strip()  # whole lines, so that no key is cut in two
        return text and f"It printed: {text}"


async def connect(server: McpServer, root: Path, environment: Callable[[], dict[str, str]]) -> Connection:
    connection = Connection(server, root, environment())
    await connection.open()
    return connection


def _required(variable: str) -> str:
    if not os.environ.get(variable, "").strip():
        raise LookupError(f"It needs ${variable}. Set that variable where the calls execute")
    return os.environ[variable]


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{str(error.__cause__ or error).rstrip('.') or type(error).__name__}."
