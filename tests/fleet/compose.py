"""compose.yaml's services as plain processes, each with its own command, environment and health check."""

import re
import signal
import sys
from pathlib import Path

import yaml

from tests.support.flows import FAN_OUT
from tests.support.sandbox import Running, until

ROOT = Path(__file__).parents[2]
PASSWORD = "compose-pass-91d0"


def services(moved=None):
    """`moved` replaces addresses, for a test that shares its network."""

    def fill(match):
        if match[0] == "$$":
            return "$"
        return match[3] if match[2] == "-" else {"REDIS_PASSWORD": PASSWORD}[match[1]]

    text = re.sub(r"\$\$|\$\{(\w+):([-?])(.*?)\}", fill, (ROOT / "compose.yaml").read_text())
    if moved:
        text = re.sub("|".join(map(re.escape, moved)), lambda match: str(moved[match[0]]), text)
    return yaml.safe_load(text)["services"]


def run_the_fleet(fanfold, services):
    path = {"PATH": f"{Path(sys.executable).parent}:{fanfold.env['PATH']}"}

    def start(name, command):
        return Running(fanfold, command, env={**path, **services[name]["environment"]})

    def is_healthy(name):
        kind, *words = services[name]["healthcheck"]["test"]
        return start(name, words if kind == "CMD" else ["sh", "-c", *words]).wait().code == 0

    def is_ready(name):
        assert started[name].alive, started[name].err
        return re.search(r"[Rr]eady| is at ", started[name].out + started[name].err)

    assert not is_healthy("redis")
    assert not is_healthy("serve")
    started = {}
    for name, service in services.items():
        started[name] = start(name, service["command"])
        until(lambda name=name: is_ready(name) and is_healthy(name))
    items = fanfold.items(5)
    fanfold.workflow(FAN_OUT)
    start("serve", ["fanfold", "run", "flow.py", "--items", "items.txt", "--model", "echo", "--detach"]).wait(0)
    assert fanfold("result", "--wait").json == items
    assert "begins" in started["serve"].err
    assert not fanfold.find(PASSWORD)
    for name in reversed(services):
        started[name].signal(signal.SIGTERM)
        done = started[name].wait(0)
        assert PASSWORD not in done.out + done.err
    assert PASSWORD.encode() not in fanfold.evidence()
