"""Who may ask the dashboard for what.

The token travels in a header and never in a cookie: a browser sends a cookie by itself, and to every port of a host.
"""

import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import quote

from aiohttp import web

from evidence.errors import Refused
from evidence.project import Project

TOKEN_VARIABLE = "FANFOLD_DASHBOARD_TOKEN"
_TOKEN_FILE = "dashboard-token"
_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under "no-referrer", a browser may give its own origin as "null"
    "Cache-Control": "no-store",
    "Server": "fanfold",
}


@dataclass(frozen=True)
class Token:
    text: str
    source: str

    def link(self, url: str) -> str:
        """A browser keeps the fragment to itself, so no proxy logs it."""
        return f"{url}/#token={quote(self.text, safe='')}"


def find_token(project: Project) -> Token:
    # Taken out of the environment, which the runs that the dashboard continues inherit.
    if text := os.environ.pop(TOKEN_VARIABLE, "").strip():
        token = Token(text, f"${TOKEN_VARIABLE}")
    else:
        token = _stored_token(project)
    if not re.fullmatch(r"[!-~]+", token.text):
        raise Refused("bad-token", f"The token in {token.source} must be printable ASCII with no spaces. Change it.")
    return token


def _stored_token(project: Project) -> Token:
    path = project.secrets / _TOKEN_FILE
    try:
        if not path.exists():
            project.write_secret(_TOKEN_FILE, f"{secrets.token_urlsafe(24)}\n")
        return Token(path.read_text(errors="replace").strip(), str(path))
    except OSError as error:
        raise Refused("bad-token", f"Can't read {path}: {error.strerror}. Set ${TOKEN_VARIABLE} instead.") from None


class Guard:
    def __init__(self, token: str, address: str, names: Iterable[str]) -> None:
        self._token = token.encode()
        self._address = ip_address(address)
        self._names = {"localhost", *(_name_in(name) or name for name in names)}
        self.on_loopback = self._address.is_loopback

    def url(self, port: int) -> str:
        address = self._address
        if address.is_unspecified:
            address = ip_address("127.0.0.1" if address.version == 4 else "::1")
        return f"http://{address}:{port}" if address.version == 4 else f"http://[{address}]:{port}"

    def has_token(self, request: web.Request) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(
            given.strip().encode(errors="replace"), self._token
        )

    def check_origin(self, request: web.Request) -> None:
        host = request.headers.get("Host", "")
        if not self._is_our_name(_name_in(host)):
            raise Refused("other-host", "The dashboard doesn't go by this name. If it should, give --allow-host NAME.")
        origin = request.headers.get("Origin")
        is_ours = origin is None or origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")
        from_elsewhere = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        follows_a_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        if not is_ours or (from_elsewhere and not follows_a_link):
            raise Refused("other-origin", "The dashboard takes no requests from other sites' pages.")

    def _is_our_name(self, name: str | None) -> bool:
        """A stranger can point a name of theirs at this machine, and so share its origin. An address is safe."""
        address = _as_address(name or "")
        return name in self._names or (address is not None and (address.is_loopback or not self.on_loopback))


def _name_in(host: str) -> str | None:
    """The port doesn't count, since a tunnel or a container may change it."""
    match = _HOST_AND_PORT.fullmatch(host.lower())
    return (match[1] or match[2]) if match else None


def _as_address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
