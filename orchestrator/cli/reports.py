"""Commands that read a run's evidence."""

import textwrap
import time
from collections import deque
from collections.abc import Iterator
from typing import get_args

import click

from evidence.errors import Refused
from evidence.journal import JournalRecord
from evidence.logs import Tail
from evidence.outputs import check_result_copy
from evidence.project import Project
from evidence.queries.call_follower import CallFollower
from evidence.queries.calls import CallDetail, CallStatus, call_detail, filter_calls, list_calls
from evidence.queries.lineage_follower import LineageFollower, LineageState
from evidence.queries.status import run_status, state_of
from evidence.queries.verify import verify as verify_evidence
from evidence.run_folder import RunFolder
from orchestrator.cli import wording
from orchestrator.cli.terminal import (
    EXIT_CODES,
    emit_json,
    emit_json_list,
    failure_lines,
    json_option,
    page_result,
    project_option,
    show,
    show_lines,
    tell,
)
from orchestrator.engine.branch import shown_key

_POLL_SECONDS = 0.2

run_argument = click.argument("name", metavar="[RUN]", default="last")


@click.command()
@run_argument
@json_option
@project_option
def status(name: str, as_json: bool, project: Project) -> None:
    """Show how a run stands."""
    found = run_status(project, project.find_run(name))
    if as_json:
        emit_json(found)
    else:
        show("\n".join(wording.status_lines(found)))


@click.command()
@run_argument
@click.option("--wait", is_flag=True, help="Wait for the run to end, through its resumes.")
@json_option
@project_option
def result(name: str, wait: bool, as_json: bool, project: Project) -> int:
    """Print a run's result. The exit code is the run's."""
    run = project.find_run(name)
    found = None if wait else run.result()
    if found is None:
        looks = _looks(LineageFollower(project, run), wait)
        lineage = deque(looks, maxlen=1).pop()
        run, found = lineage.run, lineage.result
        if found is None:
            advice = f"fanfold result {run.id} --wait" if lineage.goes_on else f"fanfold run --resume {run.id}"
            tell(f"Run {run.id} is {lineage.state}, and has no result yet. To get one: {advice}")
            return 1
    if as_json:
        emit_json(found)
    elif found.result is not None:
        check_result_copy(run, found)
        page_result(found.result)
    if found.questions:
        tell(f"{len(found.questions):,} question(s) wait for you. To answer: fanfold continue {run.id}")
    if found.sample:
        tell(f"This is the result of a sample: {wording.sample_text(found.sample)}.")
    if found.failure:
        tell("\n".join([f"Run {run.id} {found.status}.", *failure_lines(found.failure)]))
    return EXIT_CODES[found.status]


@click.command()
@run_argument
@click.option("--follow", is_flag=True, help="Keep printing until the run ends, through its resumes.")
@project_option
def logs(name: str, follow: bool, project: Project) -> None:
    """Print a run's journal."""
    run = project.find_run(name)
    run.check_log_lengths(run.ending())
    if not follow:
        return _show_new_events(Tail(run.journal, JournalRecord))
    follower, journals = LineageFollower(project, run), dict[str, Tail]()
    for _ in _looks(follower, wait=True):
        for member in follower.runs():
            _show_new_events(journals.setdefault(member.id, Tail(member.journal, JournalRecord)))
    return None


def _show_new_events(journal: Tail) -> None:
    show_lines(map(wording.event_line, journal.read()))


def _looks(follower: LineageFollower, wait: bool) -> Iterator[LineageState]:
    """One, or with `wait` as many as it takes. It tells of each interruption."""
    told = ""
    while True:
        yield (lineage := follower.look())
        if lineage.note and told != (told := f"Run {lineage.run.id} was interrupted. {lineage.note}"):
            tell(told)
        if not (wait and lineage.goes_on):
            return
        time.sleep(_POLL_SECONDS)


@click.command()
@run_argument
@click.argument("call", required=False)
@click.option("--status", "statuses", multiple=True, type=click.Choice(get_args(CallStatus)), help="Only such calls.")
@click.option("--label", "labels", multiple=True, metavar="LABEL", help="Only calls with this label.")
@click.option("--key", "keys", multiple=True, metavar="KEY", help="Only calls in a branch with this key.")
@click.option("--follow", is_flag=True, help="Keep printing CALL's transcript until it ends.")
@json_option
@project_option
def calls(
    name: str, call: str | None, follow: bool, as_json: bool, project: Project, **filters: tuple[str, ...]
) -> None:
    """List a run's calls, or show one in full. CALL is an id or its start, LABEL:KEY, or a task's id."""
    if call is not None and any(filters.values()):
        raise Refused("bad-option", "--status, --label and --key narrow the list of calls. Leave them or CALL out.")
    if follow and (call is None or as_json):
        raise Refused("bad-option", "--follow prints one call's transcript as text: fanfold calls RUN CALL --follow")
    run = project.find_run(name)
    state, ending = state_of(project, run)
    run.check_log_lengths(ending)
    live = state == "running"
    if call is None:
        keys = [*filters["keys"], *map(shown_key, filters["keys"])]
        rows = filter_calls(list_calls(run, live=live), filters["statuses"], filters["labels"], keys)
        return emit_json_list(rows) if as_json else show_lines(wording.call_table(rows))
    detail = call_detail(run, call, live=live)
    if follow and detail.row.status == "running":
        return _follow(project, run, detail)
    return emit_json(detail) if as_json else show("\n".join(wording.detail_lines(detail)))


def _follow(project: Project, run: RunFolder, detail: CallDetail) -> None:
    show("\n".join(wording.request_lines(detail)))
    follower, shown = CallFollower(run, detail.row.call), None
    while True:
        live = state_of(project, run)[0] == "running"
        for execution, step in follower.new_steps():
            if execution != shown:
                show(f"\nExecution {(shown := execution)}:")
            show(textwrap.indent(wording.step_line(step), "  "))
        if follower.ended or not live:
            break
        time.sleep(_POLL_SECONDS)
    if follower.ended:
        show("\n".join(wording.ending_lines(call_detail(run, detail.row.call, live=live))))
    else:
        tell(f"Run {run.id} is over, and this call has no recorded end. To go on: fanfold run --resume {run.id}")


@click.command()
@run_argument
@json_option
@project_option
def verify(name: str, as_json: bool, project: Project) -> int:
    """Check a lineage's evidence, and account for every call."""
    found = verify_evidence(project.find_run(name))
    if as_json:
        emit_json(found)
    elif found.ok:
        accounts = ", ".join(f"{count:,} {ending}" for ending, count in found.executions.items()) or "none"
        show(f"The evidence of {', '.join(found.runs)} is whole. Executions: {accounts}.")
    else:
        show("\n".join(["The evidence is damaged. Restore these files from a backup:", *found.problems]))
    return 0 if found.ok else 1


COMMANDS = [status, result, logs, calls, verify]
