"""`fanfold doctor`, `healthcheck` and `prune`."""

import math
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.cli.brokers import broker_options, given_broker, reachable_broker
from orchestrator.cli.terminal import emit_json, json_option, project_option, show, tell

if TYPE_CHECKING:
    from orchestrator.fleet.findings import Finding
    from orchestrator.fleet.pruning import Verdict

_MARKS = {"ok": "ok  ", "warning": "WARN", "failure": "FAIL"}


@click.command()
@broker_options
@json_option
@project_option
def doctor(broker: str | None, broker_file: str | None, as_json: bool, project: Project) -> int:
    """Check the folder, the broker, the workers and the models. Exits with 1 if a check fails."""
    findings = []
    for finding in _findings(project, given_broker(broker, broker_file)):
        findings.append(finding)
        if not as_json:
            show(f"{_MARKS[finding.level]}  {finding.subject}: {textwrap.indent(finding.text, ' ' * 6).lstrip()}")
    failures = sum(finding.level == "failure" for finding in findings)
    if as_json:
        emit_json({"ok": not failures, "findings": findings})
    elif failures:
        show(f"{failures} check(s) failed.")
    return 1 if failures else 0


def _findings(project: Project, given: str | None) -> Iterator["Finding"]:
    from evidence.probes import Probe
    from orchestrator.fleet import doctor as checks
    from orchestrator.fleet.findings import Finding
    from orchestrator.launch.needs import probe_of
    from orchestrator.launch.place import configured_broker
    from orchestrator.launch.settings import Settings, read_settings
    from workers.probing import lacks_for

    yield from checks.check_folder(project)
    try:
        settings, (probe, problems) = read_settings(project), probe_of(project)
        yield from (Finding("failure", f"model {name}", problem) for name, problem in problems.items())
        if not (probe.models or problems):
            yield Finding("warning", "models", "None is set. Name one in fanfold.toml, or give each run --model.")
    except Refused as refusal:
        settings, probe = Settings(), Probe({}, {})
        yield Finding("failure", "settings", str(refusal))
    try:
        url = configured_broker(project, settings, given)
    except Refused as refusal:
        yield Finding("failure", "broker", str(refusal))
    else:
        if url is None:
            yield Finding("ok", "broker", "None is set, so runs execute embedded or on workers of their own.")
            yield from checks.check_needs(probe, {"this machine": lacks_for(probe)})
        else:
            from orchestrator.fleet.doctor_cluster import check_cluster

            yield from check_cluster(project, url, probe)
    yield from checks.check_detached_runs(project)


@click.command()
@click.argument("service", type=click.Choice(["worker", "serve"]))
@broker_options
@project_option
def healthcheck(service: str, project: Project, **broker: str | None) -> int:
    """Exit with 0 if this host has a working SERVICE, and else with 1. For containers and monitors."""
    from orchestrator.fleet.liveness import server_problem, worker_problem

    try:
        is_server = service == "serve"
        problem = server_problem(project) if is_server else worker_problem(project, reachable_broker(project, **broker))
    except Refused as refusal:  # Docker reserves the exit code 2
        problem = str(refusal)
    show(problem or "ok")
    return 1 if problem else 0


@click.command()
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--older-than", type=float, default=0, metavar="DAYS", help="Only runs that ended this long ago.")
@click.option("--unfinished", is_flag=True, help="Also failed, stopped and interrupted runs, and samples.")
@click.option("--dry-run", is_flag=True, help="Show what would be deleted, and don't ask.")
@click.option("--yes", "-y", is_flag=True, help="Delete without asking.")
@project_option
def prune(names: list[str], older_than: float, unfinished: bool, dry_run: bool, yes: bool, project: Project) -> None:
    """Delete completed runs, or those that you name, each with its resumes. It shows them, and asks."""
    from orchestrator.fleet import pruning

    if not 0 <= older_than < math.inf:
        raise click.UsageError("--older-than takes a number of days, 0 or more.")
    named = frozenset(project.find_run(name).first.id for name in names)
    selection = pruning.Selection(named, older_than, unfinished)
    verdicts = pruning.plan(project, selection)
    doomed = [verdict for verdict in verdicts if not verdict.kept]
    for verdict in sorted(verdicts, key=lambda verdict: not verdict.kept):
        show(_verdict_line(verdict))
    total = f"{len(doomed):,} run(s), {_size_text(sum(verdict.bytes for verdict in doomed))}"
    if dry_run:
        return show(f"It would delete {total}. Nothing was deleted.")
    if doomed and not yes:
        if not _confirmed(f"Delete {total}, with their results?"):
            return show("Nothing was deleted.")
        still = {verdict.run_id for verdict in pruning.plan(project, selection) if not verdict.kept}
        doomed = [verdict for verdict in doomed if verdict.run_id in still]  # the question may have stood for hours
    pruning.remove_all(project, doomed, selection)
    deleted = sum(not verdict.kept for verdict in doomed)
    for verdict in doomed:
        if verdict.kept:
            show(_verdict_line(verdict))
    pruning.sweep_up(project)
    return show(f"Deleted {deleted:,} run(s)." if deleted else "Nothing was deleted.")


def _verdict_line(verdict: "Verdict") -> str:
    name = f"{verdict.run_id} ({verdict.workflow}, {verdict.status})" if verdict.status else verdict.run_id
    if verdict.kept:
        return f"Keep    {name}: {verdict.kept}"
    return "\n          ".join([f"Delete  {name}: {_size_text(verdict.bytes)}", *verdict.paths])


def _size_text(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 10**5 else f"{size / 1e3:,.0f} kB"


def _confirmed(question: str) -> bool:
    click.echo(f"{question} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        tell("")
        raise Refused("not-confirmed", "Nobody answered, so nothing was deleted. To delete without asking, add --yes.")
    return answer.strip().lower() in ("y", "yes")


COMMANDS = [doctor, healthcheck, prune]
