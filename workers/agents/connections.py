"""HTTP for the providers' SDKs, with none of their hidden limits."""

import socket
import sys
from functools import partial
from ssl import SSLContext
from typing import Any, TypeVar

import aiohttp
import httpx2

Http = TypeVar("Http", bound=httpx2.AsyncClient)

# The SDKs' own 10 minutes would cut off a long answer that is still being paid for.
TIMEOUT = httpx2.Timeout(None, connect=30)
# Under the 5 s after which vLLM and llama.cpp close an idle connection, perhaps just as a request sets out on it.
_IDLE_SECONDS = 4
_PROBE_SECONDS = 60
_PROBE_AFTER = getattr(socket, "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE")


def on_aiohttp(kind: type[Http]) -> Http:
    """From an SDK's `DefaultAioHttpClient`, which costs a fraction of its default's CPU, and heeds $HTTPS_PROXY."""
    http = kind(timeout=TIMEOUT)
    transports: list[Any] = [http._transport, *filter(None, http._mounts.values())]
    for transport in transports:
        transport.client = partial(_session, transport.ssl_context)  # it takes socket options, and ignores them
    return http


def _session(tls: SSLContext) -> aiohttp.ClientSession:
    """The run's concurrency is the only limit on connections."""
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=tls, socket_factory=_probing_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Nothing passes while a model thinks, and a NAT gateway forgets a connection that is silent for minutes."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    made.setsockopt(socket.IPPROTO_TCP, _PROBE_AFTER, _PROBE_SECONDS)
    return made


def was_connected(error: BaseException | None) -> bool:
    """The SDKs' transport reports a connection that broke after the request as one that timed out before it."""
    while error and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    is_of_connecting = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    return isinstance(error, aiohttp.ClientConnectionError) and not is_of_connecting
