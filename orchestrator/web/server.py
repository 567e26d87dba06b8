"""The HTTP server: the page's files, the API and the metrics, behind the guard."""

import asyncio
import signal
import socket
from collections.abc import Callable
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.exposition import choose_encoder

from evidence.errors import FanfoldError, Refused
from evidence.project import Project
from evidence.queries.project_index import ProjectIndex
from orchestrator.web.api import Api, as_json
from orchestrator.web.guard import HEADERS, Guard
from orchestrator.web.metrics import Metrics

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_STATUSES = {"no-token": 401, "other-host": 403, "other-origin": 403, "bad-request": 400, "bad-answer": 400}
_PARTING_SECONDS = 2.0


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        problem = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise Refused("cannot-listen", f"Can't listen on {host}:{port}: {problem}. Change --host or --port.") from None


def serve(project: Project, guard: Guard, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until SIGINT or SIGTERM."""

    async def run() -> None:
        ended = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
        runner = web.AppRunner(make_app(project, guard), access_log=None, shutdown_timeout=_PARTING_SECONDS)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            on_ready()
            await ended.wait()
        finally:
            await runner.cleanup()

    asyncio.run(run())


def make_app(project: Project, guard: Guard) -> web.Application:
    index = ProjectIndex(project)
    metrics = Metrics(index)
    shell = (_STATIC / "index.html").read_text()
    files = {f"/static/{path.name}": path for path in _STATIC.iterdir() if path.suffix in _TYPES}
    scraping = asyncio.Lock()  # scrapes that pile up behind a long first one must not take every thread

    async def page(request: web.Request) -> web.Response:
        """It holds no data. As the body of a refusal, it is what asks for the token."""
        return web.Response(text=shell, content_type="text/html", status=200 if guard.has_token(request) else 401)

    async def file(request: web.Request) -> web.Response:
        path = files[request.path]
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def scrape(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        async with scraping:
            return web.Response(body=await asyncio.to_thread(encode, metrics), headers={"Content-Type": content_type})

    public = {"/": page, "/healthz": health, **dict.fromkeys(files, file)}
    app = web.Application(middlewares=[_guarded(guard, set(public))])
    app.add_routes(web.get(path, handler) for path, handler in {**public, "/metrics": scrape}.items())
    app.add_routes(Api(index).routes())
    app.on_response_prepare.append(_add_headers)
    return app


def _guarded(guard: Guard, public: set[str]) -> Middleware:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            guard.check_origin(request)
            if request.path not in public and not guard.has_token(request):
                raise Refused("no-token", "Send the dashboard's token, as the header: Authorization: Bearer TOKEN")
            return await handler(request)
        except msgspec.DecodeError as error:
            return _refusal("bad-request", f"The request is malformed: {error}")
        except FanfoldError as error:
            return _refusal(error.code, str(error))
        except OSError as error:  # as when a run is pruned while it is being read
            return _refusal("evidence", f"Can't read {error.filename or 'the evidence'}: {error.strerror}.")

    return guarded


def _refusal(code: str, message: str) -> web.Response:
    status = 404 if code.startswith("unknown-") else _STATUSES.get(code, 409)
    return as_json({"code": code, "message": message.encode(errors="replace").decode()}, status)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    if response.status == 401:
        response.headers["WWW-Authenticate"] = 'Bearer realm="fanfold"'
