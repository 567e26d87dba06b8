"""The systems under test. Each starts its servers and workers, waits until they listen, and names its driver."""

from collections.abc import Callable

from tests.bench import servers
from tests.bench.driving import Program
from tests.bench.project import PEERS_PYTHON, Project
from tests.support.sandbox import Redis, Running, until

WORKERS = 2
SLOTS = 256

System = Callable[[Project], Program]


def fanfold_cluster(project: Project, slots: int = SLOTS, count: int = WORKERS) -> Program:
    broker = Redis(project)
    workers = [project.start("worker", "--broker", broker.url, "--slots", slots) for _ in range(count)]
    until(lambda: broker.listening() == count)
    return Program("fanfold_launch", options={"broker": broker.url}, workers=workers)


def fanfold_embedded(_: Project) -> Program:
    return Program("fanfold_launch", options={"embedded": True})


def celery(pool: str, *, workers: int, concurrency: int, prefetch: int) -> System:
    """Its Redis persists nothing, which is faster than any setting that would keep its results through a crash."""

    def start(project: Project) -> Program:
        broker = Redis(project)
        project.env["PEER_BROKER"] = broker.url
        command = [PEERS_PYTHON, "-m", "celery", "--app=tests.bench.drivers.celery_group", "worker"]
        command += [f"--pool={pool}", f"--concurrency={concurrency}", f"--prefetch-multiplier={prefetch}"]
        command += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        for number in range(workers):
            Running(project, [*command, f"--hostname=peer{number}@localhost"])
        until(lambda: broker.do("INFO", "clients")["blocked_clients"] == workers)
        return Program("celery_group", PEERS_PYTHON)

    return start


def temporal(*, local: bool, workers: int, slots: int, patience: float | None = None) -> System:
    def start(project: Project) -> Program:
        address = servers.temporal(project)
        command = [PEERS_PYTHON, "-m", "tests.bench.drivers.temporal_flows", address, slots]
        started = [Running(project, command) for _ in range(workers)]
        for worker in started:
            servers.wait_for(worker, lambda worker=worker: "ready" in worker.out)
        options = {"address": address, "local": local, "patience": patience}
        return Program("temporal_client", PEERS_PYTHON, options, started)

    return start


def dbos(*, queue: bool) -> System:
    return lambda project: Program("dbos_postgres", PEERS_PYTHON, {"url": servers.postgres(project), "queue": queue})


def langgraph(api: str) -> System:
    return lambda _: Program("langgraph_sqlite", PEERS_PYTHON, {"api": api})


def prefect(project: Project) -> Program:
    servers.prefect(project)
    return Program("prefect_threads", PEERS_PYTHON)
