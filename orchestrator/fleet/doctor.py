"""`fanfold doctor`'s checks of this machine and of the project's folder. It makes no model call."""

import secrets
import shutil
from collections.abc import Iterator

from evidence.errors import FanfoldError
from evidence.files import write_whole
from evidence.probes import Probe
from evidence.project import Project
from evidence.pulse import Pulse
from evidence.submissions import list_submissions, live_servers
from evidence.versions import are_compatible, own_version
from orchestrator.fleet.findings import Finding, disk_finding

_ORDINARY_ENDS = ("ended", "stopped", "taken-over")


def check_folder(project: Project) -> Iterator[Finding]:
    """It does what evidence needs of a filesystem: a synced write, a hard link and a lock."""
    trial = project.home / "fleet" / f"trial-{secrets.token_hex(4)}"
    try:
        project.prepare()
        write_whole(trial, b"", exclusive=True)
        trial.unlink()
        Pulse(trial).stop()
    except (FanfoldError, OSError) as problem:
        remedy = "The project needs a filesystem that this user can write, with hard links and locks."
        yield Finding("failure", "folder", f"{problem} {remedy}")
    else:
        yield Finding("ok", "folder", f"{project.home} takes synced writes, hard links and locks.")
    yield disk_finding("disk", shutil.disk_usage(project.root).free)
    if project.secrets.is_dir() and project.secrets.stat().st_mode & 0o007:
        yield Finding("failure", "secrets", f"Every user can open {project.secrets}. Close it with chmod 700.")


def check_needs(probe: Probe, lacks_by_place: dict[str, dict[str, str]]) -> Iterator[Finding]:
    """`lacks_by_place` has each place where calls would execute: this machine, or each worker."""
    for subject in [*(f"model {name}" for name in probe.models), *(f"mcp {name}" for name in probe.servers)]:
        lacking = {place: lacks[subject] for place, lacks in lacks_by_place.items() if subject in lacks}
        if not lacks_by_place:
            yield Finding("warning", subject, "Its settings are valid. To check its key, start a worker.")
        elif not lacking:
            yield Finding("ok", subject, "Its settings are valid, and no key or program is missing.")
        else:
            text = f"On {', '.join(lacking)}: {next(iter(lacking.values()))}"
            yield Finding("failure" if len(lacking) == len(lacks_by_place) else "warning", subject, text)


def check_detached_runs(project: Project) -> Iterator[Finding]:
    servers = live_servers(project)
    for server in servers:
        if are_compatible(server.version, own_version()):
            yield Finding("ok", f"server {server.name}", f"Fanfold {server.version}.")
        else:
            yield Finding("failure", f"server {server.name}", other_version(server.version))
    for submission in list_submissions(project):
        subject = f"run {submission.id}"
        try:
            reason = submission.closed()
            if not submission.has_begun() or (reason and reason.code in _ORDINARY_ENDS):
                continue
            newest = submission.run.lineage()[-1]
            if newest.ending() or newest.stop_requested() or submission.is_being_tried():
                continue
            if reason and newest.id in [attempt.run_id for attempt in submission.tries()]:
                yield Finding("warning", subject, f"{reason.message}\nTo go on: fanfold run --resume {newest.id}")
            elif not reason and not servers:
                yield Finding("warning", subject, "It was interrupted. To resume it: fanfold up, or fanfold serve")
        except FanfoldError as problem:
            yield Finding("failure", subject, str(problem))


def other_version(theirs: str) -> str:
    return f"It runs Fanfold {theirs}, and this is {own_version()}. Install one version on every machine."
