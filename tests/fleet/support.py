"""Shared by the fleet's tests. They read the project's files, since each start of the command costs CPU."""

from contextlib import suppress

import psutil

from evidence.project import Project
from evidence.submissions import Submission
from evidence.workers import list_workers
from tests.support.sandbox import until

# A command that notes its start, and ends once the file `go` is there.
_WAIT = "touch reached; until [ -e go ]; do sleep .05; done"
GATE = f'await run.command(["sh", "-c", "{_WAIT}"], label="gate", idempotent=True)'


def detach(fanfold, *arguments, **options):
    return fanfold("run", "--detach", *arguments, **options).out.strip()


def start_server(fanfold, *arguments, **options):
    server = fanfold.start("serve", *arguments, **options)
    until(lambda: "is ready" in server.err)
    return server


def submission(fanfold, run_id):
    return Submission(Project(fanfold.root), run_id)


def lineage(fanfold, run_id):
    return submission(fanfold, run_id).run.lineage()


def live_workers(fanfold):
    return [worker for worker in list_workers(Project(fanfold.root)) if worker.alive]


def kill_at_once(processes):
    """As a power cut would: none of them sees another die."""
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                act(process)


def as_version(fanfold, version):
    """The environment of an installation that differs only in its version."""
    metadata = fanfold.scratch / f"fanfold-{version}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: fanfold\nVersion: {version}\n")
    return {"PYTHONPATH": str(fanfold.scratch)}
