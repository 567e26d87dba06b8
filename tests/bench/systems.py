"""The systems under test. Each starts its servers and workers, waits until they listen, and names its driver."""

from collections.abc import Callable
from pathlib import Path

from tests.bench.driving import Program
from tests.support.sandbox import Redis, Running, Sandbox, until

CHECKOUT = Path(__file__).parents[2]
WORKERS = 2
SLOTS = 256
_PEERS_PYTHON = CHECKOUT / ".venv-peers" / "bin" / "python"

ENVIRONMENT = {
    "PYTHONPATH": str(CHECKOUT),
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}

System = Callable[[Sandbox], Program]


def fanfold_cluster(sandbox: Sandbox) -> Program:
    broker = Redis(sandbox)
    for _ in range(WORKERS):
        sandbox.worker(broker, "--slots", SLOTS)
    until(lambda: broker.listening() == WORKERS)
    return Program("fanfold_launch", options={"broker": broker.url})


def fanfold_embedded(_: Sandbox) -> Program:
    return Program("fanfold_launch", options={"embedded": True})


def celery(pool: str, *, workers: int, concurrency: int, prefetch: int) -> System:
    """Its Redis persists nothing, which is faster than any setting that would keep its results through a crash."""

    def start(sandbox: Sandbox) -> Program:
        broker = Redis(sandbox)
        sandbox.env["PEER_BROKER"] = broker.url
        command = [_PEERS_PYTHON, "-m", "celery", "--app=tests.bench.drivers.celery_group", "worker"]
        command += [f"--pool={pool}", f"--concurrency={concurrency}", f"--prefetch-multiplier={prefetch}"]
        command += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        for number in range(workers):
            Running(sandbox, [*command, f"--hostname=peer{number}@localhost"])
        until(lambda: broker.do("INFO", "clients")["blocked_clients"] == workers)
        return Program("celery_group", _PEERS_PYTHON)

    return start


def langgraph(_: Sandbox) -> Program:
    return Program("langgraph_sqlite", _PEERS_PYTHON)
