"""A Redis that Fanfold starts: its program, where it listens, and the password that it always has."""

import os
import secrets
import shutil
import socket
from dataclasses import dataclass, field, replace

from evidence.errors import Refused

LOOPBACK = "127.0.0.1"
_EVERY_ADDRESS = ("0.0.0.0", "::")


def redis_program() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise Refused(
            "no-redis",
            "Workers need Redis, and neither redis-server nor valkey-server is on PATH. Install it with "
            "`apt install redis-server`, `dnf install valkey` or `brew install redis`, or run with --embedded.",
        )
    return program


@dataclass(frozen=True)
class Address:
    host: str = LOOPBACK
    port: int = 0  # any that is free
    password: str = field(default_factory=lambda: secrets.token_hex(24), repr=False)

    def bound(self) -> "Address":
        """With a port that is free as of now. Refuses an address that this machine can't listen on."""
        family, ip = _resolve(self.host)
        _resolve(self._dialled)
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((ip, self.port))
            except OSError as error:
                where = f"{self.host}, port {self.port}" if self.port else self.host
                remedy = "Give --listen one of this machine's own addresses, and --port a free port."
                raise Refused(
                    "bad-address", f"Can't listen on {where}: {os.strerror(error.errno or 0)}. {remedy}"
                ) from None
            return replace(self, port=probe.getsockname()[1])

    @property
    def _dialled(self) -> str:
        return socket.gethostname() if self.host in _EVERY_ADDRESS else self.host

    @property
    def url(self) -> str:
        host = f"[{self._dialled}]" if ":" in self._dialled else self._dialled
        return f"redis://:{self.password}@{host}:{self.port}/0"

    @property
    def settings(self) -> str:
        addresses = "* -::*" if self.host in _EVERY_ADDRESS else _resolve(self.host)[1]
        return f'bind {addresses}\nport {self.port}\nrequirepass {self.password}\nsave ""\nloglevel warning\n'


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        family, *_, address = min(socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM))  # IPv4 first
    except (OSError, UnicodeError):
        raise Refused(
            "bad-address", f"The host name {host!r} is unknown. Give --listen this machine's address."
        ) from None
    return family, str(address[0])
