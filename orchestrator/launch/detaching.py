"""`fanfold run --detach`: hand a run to another process, and wait until it has begun or been refused."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

from evidence.documents import write_document
from evidence.errors import Refused, Unwritable
from evidence.files import write_whole
from evidence.project import Project
from evidence.redaction import without_password
from evidence.run_folder import RunFolder
from evidence.submissions import Order, Reason, Submission, live_servers
from orchestrator.fleet.tries import died_unbegun, start_try
from orchestrator.launch import Target
from orchestrator.launch.item_options import FILE_OPTIONS
from orchestrator.launch.options import LaunchOptions
from orchestrator.launch.place import Place, check_place_options
from orchestrator.launch.preparation import Prepared, prepare
from orchestrator.launch.settings import read_settings

_POLL_SECONDS = 0.05
_SERVER_SECONDS = 90.0  # NFS may cache a folder's listing for 60
_NOT_STORED = ("items", *FILE_OPTIONS, "project", "broker", "run_name", "workspace_dir", "observer", "stand_in")


def detach(target: Target = None, **options: Unpack[LaunchOptions]) -> RunFolder:
    """Like `launch`, but returns as soon as the run has begun, and the run outlives this process.

    A live `fanfold serve` runs it, with that server's keys; with none, a background process does, with this one's.
    Raises Refused for bad input. An observer hears only `waiting`, with notes about the items.
    """
    if callable(target) or options.get("stand_in"):
        raise Refused("bad-option", "A detached run is loaded by another process. Give a workflow's name or path.")
    if options.get("operator") is None and options.get("resume") is None:
        options["operator"] = True
    check_place_options(options)
    prepared = prepare(target, options, dry_run=True)  # the broker and the keys are checked where it runs
    is_local = options.get("embedded") or options.get("workers")
    broker = None if is_local else options.get("broker") or read_settings(prepared.project).broker
    if options.get("broker"):
        Place(broker).check()
    try:
        submission = _submit(prepared, broker)
    except Unwritable as fault:
        raise Refused("evidence-unwritable", f"{fault} Make room there, or choose another --project.") from None
    try:
        _await_beginning(prepared.project, submission, broker)
    except BaseException:
        with suppress(Unwritable):
            submission.close(Reason("withdrawn", "Its submitter gave up before it had begun."))
        submission.items_path.unlink(missing_ok=True)
        raise
    if observer := options.get("observer"):
        for note in prepared.item_notes:
            observer.waiting(note)
    return submission.run


def _submit(prepared: Prepared, broker: str | None) -> Submission:
    project, resumes = prepared.project, prepared.resumes
    project.prepare()
    submission = Submission(project, prepared.run_id)
    if prepared.given.get("items") is not None:  # a pipe can't be read twice, and a server may not see the file
        write_whole(submission.items_path, prepared.items.encode(), exclusive=True)
    order = Order(
        run_dir=project.relative(
            (resumes.first.path / "attempts" if resumes else project.home / "runs") / submission.id
        ),
        target=prepared.target,
        folder=project.relative(Path.cwd()),
        workspace=prepared.workspace,
        sources=prepared.source_digests,
        options=_stored_options(prepared),
        broker=broker and without_password(broker),
    )
    write_document(submission.order_path, order, exclusive=True)
    return submission


def _stored_options(prepared: Prepared) -> dict[str, Any]:
    """With what this process's environment and the word "last" meant here and now."""
    options = {name: value for name, value in prepared.given.items() if name not in _NOT_STORED}
    options.update(
        model=prepared.restorable.model or prepared.restorable.model_variable,
        resume=prepared.resumes and prepared.resumes.id,
    )
    if os.environ.get("FANFOLD_CONCURRENCY"):
        options["concurrency"] = prepared.concurrency
    if answers := prepared.given.get("answers"):
        options["answers"] = dict(answers)
    return options


def _await_beginning(project: Project, submission: Submission, broker: str | None) -> None:
    own, deadline = None, time.monotonic() + _SERVER_SECONDS
    while True:
        # In this order: a try writes launch.json or its refusal before it ends.
        ended = not submission.is_being_tried() if submission.tries() else own is not None and not own.is_alive()
        ended = ended and not submission.is_being_tried()
        refusal = submission.closed()
        if submission.has_begun():
            return
        if refusal := refusal or (died_unbegun(submission) if ended else None):
            raise Refused(refusal.code, refusal.message)
        is_unclaimed = own is None and not submission.tries()
        if is_unclaimed and time.monotonic() > deadline:
            raise Refused("server-stuck", "The project's server doesn't take the run. Restart it, and submit again.")
        if is_unclaimed and not _has_server(project, submission):
            process = start_try(project, submission, 0, broker, tethered=False)
            own = threading.Thread(target=process.wait, name="detached", daemon=True)
            own.start()
        time.sleep(_POLL_SECONDS)


def _has_server(project: Project, submission: Submission) -> bool:
    return any(server.can_begin(submission) for server in live_servers(project))
