"""Times what a user does in one project, through the command, Python, the dashboard or MCP."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from anyio.from_thread import start_blocking_portal

from tests.bench.meter import Sample, measure
from tests.support.sandbox import FANFOLD, Done, Running, Sandbox
from tests.surfaces.support import connected
from tests.web.support import Dashboard, Response


class Stopwatch:
    def __init__(self, sandbox: Sandbox, size: int) -> None:
        self.sandbox = sandbox
        self.size = size
        self.samples: dict[str, Sample] = {}

    def time(self, name: str, action: Callable[[], Any]) -> Any:
        given = []
        self.samples[name] = measure(1, lambda: given.append(action()))
        return given[0]

    def command(self, name: str, *arguments: object) -> Done:
        return self._process(name, FANFOLD, *arguments)

    def python(self, name: str, program: str) -> Done:
        return self._process(name, sys.executable, "-c", program)

    def _process(self, name: str, *command: object) -> Done:
        # A wait with a time limit would poll, and add up to 50 ms.
        self.time(name, lambda: Running(self.sandbox, command).process.wait())
        return self.sandbox.started[-1].wait(0)

    @contextmanager
    def dashboard(self) -> Iterator[Callable[[str, str], Response]]:
        dashboard = Dashboard(self.sandbox)

        def get(name: str, path: str) -> Response:
            response = self.time(f"dashboard: {name}", partial(dashboard.ask, path))
            assert response.status == 200, response.body
            return response

        yield get
        dashboard.process.kill()

    @contextmanager
    def mcp(self) -> Iterator[Callable[..., dict[str, Any]]]:
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(connected(self.sandbox)) as call:
            yield lambda tool, **given: self.time(f"MCP: `{tool}`", partial(portal.call, partial(call, tool, **given)))
