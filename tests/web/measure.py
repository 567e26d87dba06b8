"""Times the dashboard on a large run: `make bench-dashboard`, or with CALLS=N."""

import sys
import tempfile
import time
from contextlib import closing
from statistics import median

import psutil

from tests.support.flows import RUN, TWO_STAGES
from tests.support.sandbox import Sandbox
from tests.web.support import Dashboard, chromium

_REPEATS = 10


def watch(fanfold):
    """Asks each second for what an open page does, while the run goes."""
    dashboard, waits = Dashboard(fanfold), []
    running = fanfold.start(*RUN, "--model", "echo", "--concurrency", "500")
    while running.alive:
        time.sleep(1)
        waits.append(sum(dashboard.ask(f"/api/runs/last{path}").seconds for path in ("", "/calls")))
    print(
        f"While it ran, {len(waits)} updates took {1000 * median(waits):,.0f} ms, and at most {1000 * max(waits):,.0f}"
    )
    dashboard.process.kill()
    return running.wait(0).run_id


def measure(fanfold, calls):
    fanfold.items(calls // 2)
    fanfold.workflow(TWO_STAGES)
    run = watch(fanfold)
    dashboard = Dashboard(fanfold)
    process = psutil.Process(dashboard.process.process.pid)

    def timed(path):
        before = sum(process.cpu_times()[:2])
        response = dashboard.ask(path)
        assert response.status == 200, response.body
        return response, sum(process.cpu_times()[:2]) - before

    def report(name, path, repeats=_REPEATS):
        first, first_cpu = timed(path)
        again = [timed(path) for _ in range(repeats)]
        seconds, cpu = median(response.seconds for response, _ in again), sum(cpu for _, cpu in again) / repeats
        figures = [f"{1000 * figure:,.0f}" for figure in (first.seconds, first_cpu, seconds, cpu)]
        print(f"| {name} | {' | '.join(figures)} | {len(first.body) / 1000:,.0f} |")
        return first

    print(f"{calls:,} calls\n| Request | First, ms | Its CPU, ms | Again, ms | Its CPU, ms | kB |")
    report("The list of runs", "/api/runs")
    report("A run's page", f"/api/runs/{run}")
    call = report("A page of calls", f"/api/runs/{run}/calls").json["rows"][0]["call"]
    report("The slowest calls", f"/api/runs/{run}/calls?order=slowest")
    report("A search", f"/api/runs/{run}/calls?text=item-777")
    report("A transcript", f"/api/runs/{run}/calls/{call}")
    report("`/metrics`", "/metrics")
    report("A CSV export", f"/api/runs/{run}/export", 1)
    with chromium() as browser:
        page, began = browser.new_page(), time.perf_counter()
        page.goto(f"{dashboard.url}/#token={dashboard.token}&run={run}")
        page.locator("#details .row-link").first.wait_for()
        print(f"Chromium then drew the page in {1000 * (time.perf_counter() - began):,.0f} ms")
    print(f"Memory: {process.memory_info().rss / 1e6:,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Sandbox(folder)) as sandbox:
        measure(sandbox, int(sys.argv[1]))
