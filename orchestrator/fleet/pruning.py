"""`fanfold prune`: which lineages may go, and removing them. A lineage goes whole or not at all."""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct, json

from evidence import lease
from evidence.children import Checkpoint
from evidence.documents import read_document
from evidence.errors import FanfoldError, Refused
from evidence.files import make_folder, writing
from evidence.lineage import read_past
from evidence.project import Project
from evidence.queries.status import state_of
from evidence.run_folder import RunFolder
from evidence.searching import blocks_of
from evidence.submissions import Submission, list_submissions, submission_of
from evidence.workers import forget_dead_workers
from orchestrator.fleet.spent_worktrees import remove_worktrees, unmerged_worktree, worktrees_of

_RUN_ID = re.compile(rb"\d{8}-\d{6}-[0-9a-f]{4}")
# Where a run would name another's artifact, checkpoint or workspace.
_NAMING_FILES = ("launch.json", "items.json", "result.json", "replay.ndjson", "source/**/*")
_DAY_SECONDS = 86_400
_REMOVED_AT_ONCE = 16


@dataclass(frozen=True)
class Selection:
    named: frozenset[str] = frozenset()  # ids of first runs. With none, every lineage
    older_than_days: float = 0.0
    unfinished: bool = False


class Verdict(Struct):
    run_id: str  # the lineage's first
    workflow: str = ""
    status: str = ""
    workspace: str = ""
    kept: str | None = None  # why
    paths: list[str] = []  # that would go, relative to the project
    bytes: int = 0


def plan(project: Project, selection: Selection) -> list[Verdict]:
    firsts = sorted(path.parents[1] for path in project.home.glob("runs/*/runtime/launch.json"))
    verdicts = {path.name: _judge(project, RunFolder(path), selection) for path in firsts}
    _keep_what_is_needed(project, verdicts)
    for verdict in verdicts.values():
        if not verdict.kept:
            paths = [path for path in _paths_of(project, verdict.run_id) if path.exists()]
            verdict.paths, verdict.bytes = list(map(project.relative, paths)), sum(map(_size, paths))
    return [verdict for verdict in verdicts.values() if verdict.run_id in (selection.named or verdicts)]


def _judge(project: Project, first: RunFolder, selection: Selection) -> Verdict:
    verdict = Verdict(first.id)
    try:
        newest = first.lineage()[-1]
        verdict.workflow, verdict.status = newest.launch.workflow, state_of(project, newest)[0]
        verdict.workspace = first.launch.workspace
        verdict.kept = _why_not_selected(newest, verdict.status, selection) or _why_never(project, newest)
    except (FanfoldError, OSError) as problem:
        verdict.kept = f"it can't be read, so it may be unconfirmed. {problem}"
    return verdict


def _why_not_selected(newest: RunFolder, status: str, selection: Selection) -> str | None:
    if selection.named and newest.first.id not in selection.named:
        return "it wasn't named"
    if status in ("running", "awaiting_operator"):
        return "it is running" if status == "running" else "it waits for an answer"
    ended_at = result.ended_at if (result := newest.ending()) else newest.launch.started_at
    if selection.older_than_days and time.time() - ended_at < selection.older_than_days * _DAY_SECONDS:
        return "it is too recent"
    if (status != "completed" or newest.launch.sample) and not (selection.unfinished or selection.named):
        return "a resume would reuse its answers (--unfinished deletes it)"
    return None


def _why_never(project: Project, newest: RunFolder) -> str | None:
    submission = submission_of(project, newest)
    if submission and not (submission.closed() or newest.ending() or newest.stop_requested()):
        return f"a server will resume it (fanfold stop {newest.id} ends that)"
    has_effects = any(run.has_decided("permit") for run in newest.lineage())
    if has_effects and read_past(newest, with_records=False).uncertain():
        return f"it has an unconfirmed call (see fanfold status {newest.id})"
    if worktree := unmerged_worktree(project, newest.first.id):
        return f"its worktree {project.relative(worktree)} has unmerged work"
    return None


def _keep_what_is_needed(project: Project, verdicts: dict[str, Verdict]) -> None:
    """A run that a kept one names stays, and so on. Any mention counts: keeping too much does no harm."""
    if all(verdict.kept for verdict in verdicts.values()):
        return
    for workspace, name in _named_by_checkpoints(project, verdicts):
        verdicts[name].kept = verdicts[name].kept or f"a checkpoint in {workspace} refers to it"
    files: dict[str, list[Path]] = defaultdict(list)
    for submission in list_submissions(project):
        with suppress(FanfoldError):
            if not (submission.closed() or submission.has_begun()):
                files[submission.id] = [submission.order_path, submission.items_path]
    keepers = [*files, *(name for name, verdict in verdicts.items() if verdict.kept)]
    while keepers:
        keeper = keepers.pop()
        for name in _runs_named_in(files[keeper] or _naming_files(project, keeper)):
            if name in verdicts and not verdicts[name].kept:
                verdicts[name].kept = f"run {keeper} refers to it"
                keepers.append(name)


def _named_by_checkpoints(project: Project, verdicts: dict[str, Verdict]) -> Iterator[tuple[str, str]]:
    """A named workspace outlives its runs, and a checkpoint's value there may be a reference to an artifact."""
    workspaces = set()
    for name in verdicts:
        with suppress(FanfoldError):
            workspaces.add(RunFolder(project.home / "runs" / name).launch.workspace)
    for workspace in workspaces - {project.relative(_own_workspace(project, name)) for name in verdicts}:
        for path in lease.state_folder(project, workspace).glob("checkpoints/*.json"):
            named = _RUN_ID.findall(json.encode(read_document(path, Checkpoint).value))
            yield from ((workspace, name) for name in map(bytes.decode, named) if name in verdicts)


def _naming_files(project: Project, lineage: str) -> list[Path]:
    folder = project.home / "runs" / lineage
    runtimes = [folder / "runtime", *folder.glob("attempts/*/runtime"), *folder.glob("children/*/runtime")]
    return [path for runtime in runtimes for pattern in _NAMING_FILES for path in runtime.glob(pattern)]


def _runs_named_in(paths: list[Path]) -> set[str]:
    found: set[bytes] = set()
    for path in paths:
        for block in blocks_of(path) if path.is_file() else ():
            found.update(_RUN_ID.findall(block))
    return {name.decode() for name in found}


def _own_workspace(project: Project, lineage: str) -> Path:
    """The one that a run gets when it names none. A named one is the user's, and stays with its checkpoints."""
    return project.home / "workspaces" / lineage


def _paths_of(project: Project, lineage: str) -> Iterator[Path]:
    yield project.home / "runs" / lineage
    yield _own_workspace(project, lineage)
    yield worktrees_of(project, lineage)


def _size(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += Path(folder, name).lstat().st_size
    return total


def remove_all(project: Project, verdicts: list[Verdict], selection: Selection) -> None:
    """Notes in its verdict why one was kept after all. Several go at once, since each mostly waits for the disk."""
    turns: dict[str | None, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:  # those that share a workspace, or the git repository, go one by one
        has_its_own = verdict.workspace == project.relative(_own_workspace(project, verdict.run_id))
        is_alone = has_its_own and not worktrees_of(project, verdict.run_id).exists()
        turns[verdict.run_id if is_alone else None].append(verdict)

    def remove_each(turn: list[Verdict]) -> None:
        for verdict in turn:
            verdict.kept = remove(project, verdict.run_id, selection)

    with ThreadPoolExecutor(_REMOVED_AT_ONCE) as threads:
        list(threads.map(remove_each, turns.values()))


def remove(project: Project, lineage: str, selection: Selection) -> str | None:
    """Why it was kept after all, if it was. The lease keeps a resume from starting meanwhile."""
    first, trash = RunFolder(project.home / "runs" / lineage), project.home / "trash"
    try:
        workspace = first.launch.workspace
        held = lease.acquire(project, workspace, f"{lineage}-prune")
    except Refused as refusal:
        return f"its workspace is in use. {refusal}"
    try:
        if kept := _judge(project, first, selection).kept:
            return kept
        remove_worktrees(project, lineage)
        make_folder(trash)
        with writing(first.path):  # in one step, so that a crash leaves no half of a lineage
            first.path.rename(trash / lineage)
    finally:
        held.release()
    shutil.rmtree(trash / lineage, ignore_errors=True)
    if workspace == project.relative(own := _own_workspace(project, lineage)):
        shutil.rmtree(own, ignore_errors=True)
        shutil.rmtree(lease.state_folder(project, workspace), ignore_errors=True)
    return None


def sweep_up(project: Project) -> None:
    """What no run needs: removed lineages, submissions that have no run, and dead workers' files."""
    shutil.rmtree(project.home / "trash", ignore_errors=True)
    with ThreadPoolExecutor(_REMOVED_AT_ONCE) as threads:
        list(threads.map(_remove_if_runless, list_submissions(project)))
    forget_dead_workers(project)


def _remove_if_runless(submission: Submission) -> None:
    with suppress(FanfoldError):
        is_over = submission.tries() or submission.closed()
        if is_over and not submission.is_being_tried() and not submission.has_begun():
            submission.order_path.unlink(missing_ok=True)  # first, so that no server takes it for a new one
            shutil.rmtree(submission.path, ignore_errors=True)
