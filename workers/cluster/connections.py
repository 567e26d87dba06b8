"""How every process connects to the broker."""

import socket
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from evidence.errors import Refused
from evidence.redaction import without_password
from workers.cluster import keys

TIMEOUT_SECONDS = 3.0
_URL_REMEDY = (
    "The broker must be a URL like redis://:PASSWORD@HOST:6379/0, with no options but ssl_ ones after a ?. "
    "In a password, write ; as %3B."
)
_NEEDS = (
    "Fanfold needs one writable Redis 6.2 or later, no Cluster, and rights to lists, sets, pub/sub, scripts and INFO."
)
_TRUST_REMEDY = "Use the name in its certificate, and add ?ssl_ca_certs=FILE to the URL for an authority of your own."

# A worker waits on sockets that it doesn't write to. If the broker's host vanishes, closing nothing, only these
# probes tell it so, and the system's own first one comes after two hours. macOS calls TCP_KEEPIDLE TCP_KEEPALIVE.
_PROBES = {"TCP_KEEPIDLE": 10, "TCP_KEEPALIVE": 10, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 3}
_KEEPALIVE = {getattr(socket, name): value for name, value in _PROBES.items() if hasattr(socket, name)}

# RESP2 needs no handshake, and is what kombu speaks.
CLIENT_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": TIMEOUT_SECONDS,
    "socket_connect_timeout": TIMEOUT_SECONDS,
    "socket_keepalive": True,
    "socket_keepalive_options": _KEEPALIVE,
}

TRANSPORT_OPTIONS = {
    "ack_emulation": False,  # the orchestrator decides what is sent again, never the broker
    "priority_steps": [0],
    "socket_timeout": TIMEOUT_SECONDS,
    "socket_connect_timeout": TIMEOUT_SECONDS,
    "socket_keepalive": True,
    "socket_keepalive_options": _KEEPALIVE,
}


def tls_options(url: str) -> dict[str, Any] | None:
    """As redis-py reads them from the URL. kombu's default is not to check the certificate."""
    if urlsplit(url).scheme != "rediss":
        return None
    options = redis.ConnectionPool.from_url(url).connection_kwargs
    given = {name: value for name, value in options.items() if name.startswith("ssl_")}
    return {"ssl_cert_reqs": "required", **given}


def database_of(url: str) -> int:
    return int(urlsplit(url).path.strip("/") or 0)


def connect(url: str) -> redis.Redis:
    """Never retries a command: whether the first try took effect would be unknown."""
    return redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **CLIENT_OPTIONS)


def check_reachable(url: str) -> None:
    """And that it can do all that a run needs, or the run would wait for ever."""
    shown = without_password(url)
    try:
        parts = urlsplit(url)
        # kombu reads the URL too. It ignores the query, and takes a semicolon for the start of another URL.
        has_options = not all(name.startswith("ssl_") for name, _ in parse_qsl(parts.query))
        if parts.scheme not in ("redis", "rediss") or has_options or ";" in url:
            raise ValueError
        database_of(url)
        with connect(url) as client:
            for command in keys.SAMPLE_OF_NEEDS:
                client.execute_command(*command)
    except (ValueError, TypeError):
        raise Refused("bad-broker", _URL_REMEDY) from None
    except redis.AuthenticationError:
        message = f"The broker {shown} refused the password. Give it as redis://:PASSWORD@HOST:PORT/0."
        raise Refused("broker-unreachable", message) from None
    except redis.ResponseError as error:
        raise Refused(
            "bad-broker", f"The broker {shown} refused a command: {str(error).rstrip('.')}. {_NEEDS}"
        ) from None
    except redis.RedisError as error:
        remedy = _TRUST_REMEDY if "CERTIFICATE_VERIFY_FAILED" in str(error) else "Start it, or correct its URL."
        message = f"Can't reach the broker {shown}: {str(error).rstrip('.')}. {remedy}"
        raise Refused("broker-unreachable", message) from None
