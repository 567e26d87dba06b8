"""Starting up, and reading what has piled up: many calls, many resumes, many runs."""

import os
import shutil
import time
from dataclasses import replace

from tests.bench.breadth.shapes import ECHO
from tests.bench.breadth.stopwatch import Stopwatch
from tests.fleet.support import start_server
from tests.support.flows import FAN_OUT, RESUME, RUN

_ONE_CALL = ("run", "flow.py", *ECHO)
_IDLE_SECONDS = 2


def start_up(watch: Stopwatch) -> None:
    watch.sandbox.workflow('return await run.agent("hello", label="greet")')
    watch.command("`--help`", "--help")
    watch.command("`run`, embedded", *_ONE_CALL)
    watch.command("`status`", "status")
    watch.python("`launch` from Python", "from orchestrator import launch; launch('flow.py', model='echo')")
    watch.command("`run --workers 2`", *_ONE_CALL, "--workers", 2)
    watch.command("`up`", "up")
    watch.command("`run`, on that cluster", *_ONE_CALL)
    watch.command("`run --detach`", *_ONE_CALL, "--detach")
    assert watch.sandbox("result", "--wait").out == "hello"
    watch.command("`down`", "down")
    with watch.mcp() as ask:
        assert ask("run", target="flow.py", model="echo", wait=60)["result"] == "hello"


def many_calls(watch: Stopwatch) -> None:
    """One run of `size` calls."""
    watch.sandbox.workflow(FAN_OUT)
    last = watch.sandbox.items(watch.size)[-1]
    watch.sandbox(*RUN, *ECHO, "--concurrency", 500)
    assert f"{watch.size:,} completed" in watch.command("`status`", "status").out
    assert watch.command("`calls`", "calls").out.count("completed") == watch.size
    assert last in watch.command("`calls RUN CALL`", "calls", "last", f"work:{last}").out
    assert watch.command("`export`", "export").out.count("completed") == watch.size
    assert f"{watch.size:,} answered" in watch.command("`verify`", "verify").out
    with watch.dashboard() as get:
        get("a run", "/api/runs/last")
        assert get("calls", "/api/runs/last/calls").json["total"] == watch.size
        assert get("a search", f"/api/runs/last/calls?text={last}").json["total"] == 1
        get("`/metrics`", "/metrics")


def many_resumes(watch: Stopwatch) -> None:
    """A lineage of `size` resumes, each of which adds 10 items to 200."""
    watch.sandbox.workflow(FAN_OUT)
    watch.sandbox.items(200)
    watch.sandbox(*RUN, *ECHO)
    resume = "launch(resume='last', items=[f'item-{k}' for k in range(210 + 10 * n)])"
    watch.python("all of them, from Python", f"from orchestrator import launch\nfor n in range({watch.size}): {resume}")
    assert len(watch.command("`run --resume`", *RESUME).json) == 200 + 10 * watch.size
    watch.command("`status`", "status")
    watch.command("`calls RUN CALL`", "calls", "last", "work:item-0")
    watch.command("`export`", "export")
    watch.command("`verify`", "verify")
    with watch.dashboard() as get:
        assert len(get("a run", "/api/runs/last").json["lineage"]) == watch.size + 2


def many_runs(watch: Stopwatch) -> None:
    """A project with `size` detached runs, of one call each."""
    sandbox = watch.sandbox
    sandbox.workflow('return await run.agent("hello", label="greet")')
    _multiply(watch, sandbox(*_ONE_CALL, "--detach").out.strip())
    watch.command("`status last`", "status")
    watch.command("a new run", *_ONE_CALL)
    server = watch.time("`serve`: its first run", lambda: (start_server(sandbox), sandbox(*_ONE_CALL, "--detach")))[0]
    sandbox("result", "--wait")
    watch.time(idle := f"`serve`: its CPU in {_IDLE_SECONDS} idle seconds", lambda: time.sleep(_IDLE_SECONDS))
    watch.samples[idle] = replace(watch.samples[idle], seconds=max(watch.samples[idle].cpu_seconds, 0.01))
    server.kill()
    watch.command("`doctor`", "doctor")
    with watch.dashboard() as get:
        assert get("the runs", "/api/runs").json["runs"]["total"] == watch.size + 2
        get("the runs, again", "/api/runs")
        get("`/metrics`", "/metrics")
        get("`/metrics`, again", "/metrics")
    with watch.mcp() as ask:
        assert ask("status", run="last")["status"] == "completed"
    assert f"Deleted {watch.size + 2:,} run(s)" in watch.command("`prune`", "prune", "--yes").out


def _multiply(watch: Stopwatch, run_id: str) -> None:
    """Copies of one run under earlier ids, since making thousands would take many minutes."""
    watch.sandbox("result", "--wait")
    home = watch.sandbox.root / ".fanfold"
    for number in range(watch.size - 1):
        copy_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(number * 60))}-0000"
        for folder in (home / "runs", home / "fleet" / "submissions"):
            for path in shutil.copytree(folder / run_id, folder / copy_id, copy_function=shutil.copyfile).rglob(
                "*.json"
            ):
                path.write_bytes(path.read_bytes().replace(run_id.encode(), copy_id.encode()))
    os.sync()  # files that are still only in memory are much quicker to delete
