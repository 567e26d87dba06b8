"""A running `fanfold dashboard`, and Chromium."""

import json
import re
import shutil
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage

from prometheus_client.parser import text_string_to_metric_families

from tests.support.sandbox import until

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
NO_CHROMIUM = (
    "The browser tests need Chromium, and none is on PATH. "
    "Install it with `sudo apt-get install chromium`, or on macOS `brew install --cask chromium`."
)


def find_chromium():
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE)) as browser,
    ):
        yield browser


@dataclass
class Response:
    status: int
    headers: HTTPMessage
    body: bytes
    seconds: float

    @property
    def json(self):
        return json.loads(self.body)


class Dashboard:
    def __init__(self, fanfold, *arguments, env=None):
        self.process = fanfold.start("dashboard", "--port", "0", *arguments, env=env)
        until(lambda: "token is in" in self.process.out or not self.process.alive)
        assert self.process.alive, self.process.err
        self.url, self.port = re.search(r"(http://127.0.0.1:(\d+))", self.process.out).groups()
        given = (env or {}).get("FANFOLD_DASHBOARD_TOKEN")
        self.token = given or fanfold.read(".fanfold/secrets/dashboard-token").strip()

    def ask(self, path, body=None, **headers):
        """With the token. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        headers = {name.replace("_", "-"): text for name, text in headers.items() if text is not None}
        began = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", int(self.port))) as connection:
            connection.request(*(("GET", path, None) if body is None else ("POST", path, json.dumps(body))), headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read(), time.perf_counter() - began)

    def get(self, path):
        response = self.ask(f"/api/{path}")
        assert response.status == 200, response.body
        return response.json

    def metrics(self):
        """By name without its prefix, then its labels' values in the order of their names: "calls_total failed"."""
        families = text_string_to_metric_families(self.ask("/metrics").body.decode())
        return {
            " ".join(
                [sample.name.removeprefix("fanfold_"), *map(sample.labels.get, sorted(sample.labels))]
            ): sample.value
            for family in families
            for sample in family.samples
        }
