"""The life of one run: take the workspace, open the evidence, conduct, and write the result."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from evidence import lease
from evidence.documents import Answer, Launch, Result, Sample, write_document
from evidence.error_log import log_failure
from evidence.errors import Displaced, FanfoldError, Refused, Unwritable
from evidence.files import entries_synced_together, make_folder, sync, write_whole, writing
from evidence.outputs import link_back, write_readme, write_result, write_result_copy
from evidence.pulse import seems_alive
from evidence.run_folder import RunFolder
from orchestrator.engine import dry_run
from orchestrator.engine.brief import Brief
from orchestrator.engine.dry_run import Plan
from orchestrator.engine.ending import failure_of_fault
from orchestrator.engine.halting import Halting
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.spec import ECHO_NOTICE
from orchestrator.launch import continuing
from orchestrator.launch.keeper import Keeper
from orchestrator.launch.options import DEFAULT_SLOTS, Observer
from orchestrator.launch.preparation import Prepared
from orchestrator.launch.resuming import make_brief, settings_refusal
from workers.open_files import lack_of_room, room_for_calls

if TYPE_CHECKING:
    from orchestrator.fleet.local import LocalFleet


def plan_dry_run(prepared: Prepared) -> Plan:
    brief = make_brief(prepared)
    refusal = settings_refusal(prepared, brief)
    walk = dry_run.walk(brief, lambda worker: seems_alive(prepared.project.worker_heartbeat(worker)))
    with ThreadPoolExecutor(1) as thread:
        plan = thread.submit(asyncio.run, walk).result()
    plan.refusal = str(refusal) if refusal else None
    return plan


def live(prepared: Prepared, observer: Observer) -> Result:
    project = prepared.project
    with ExitStack() as stack:
        try:
            project.prepare()
            force = prepared.given.get("force", False)
            held = lease.acquire(project, prepared.workspace, prepared.run_id, force=force, say=observer.waiting)
            stack.callback(held.release)
            answers = _accept_answers(prepared)
            brief = make_brief(prepared)
            if refusal := settings_refusal(prepared, brief):
                raise refusal
            brief.answers.update(answers)
            notices = _fit_to_open_files(prepared, brief)
            fleet = _start_fleet(prepared, stack)
            halting = Halting(prepared.run_id)
            run, ledger = _open_run(prepared, brief, held, halting, answers)
        except Unwritable as fault:
            raise Refused("evidence-unwritable", f"{fault} Make room there, or choose another --project.") from None
        keeper = Keeper(prepared, run, brief, ledger, halting, observer, fleet)
        result = keeper.keep("\n".join([_opening(prepared, run), *notices]))
        result.sample, result.log_lengths = run.launch.sample, ledger.synced_lengths
        persisted = _persist(prepared, run, result, held)
        if fleet and ledger.fault:
            fleet.let_go()  # a resume can adopt what they finish
    observer.ended(run, result, persisted)
    if keeper.interrupted:
        raise KeyboardInterrupt
    return result


def _accept_answers(prepared: Prepared) -> dict[str, Answer]:
    given = prepared.given.get("answers")
    return continuing.accept(prepared.project, prepared.resumes, given) if given and prepared.resumes else {}


def _opening(prepared: Prepared, run: RunFolder) -> str:
    before = run.launch.predecessor
    text = f"Run {run.id}: {prepared.loaded.name}{f', resuming {before.run_id}' if before else ''}, {prepared.place}"
    if prepared.models.default:
        text += f", model {prepared.models.default}"
    if sample := run.launch.sample:
        text += f", a sample of {sample.items:,} of {sample.total:,} items"
    echo = [ECHO_NOTICE] if prepared.uses_echo else []
    return "\n".join([f"{text}.", *_left_cluster(prepared), *echo, *prepared.item_notes])


def _left_cluster(prepared: Prepared) -> list[str]:
    before = prepared.resumes.launch.place if prepared.resumes else ""
    by_choice = prepared.given.get("embedded") or not prepared.place.is_embedded
    return [f"It ran {before} before. To go on there, give --broker."] if "cluster" in before and not by_choice else []


def _fit_to_open_files(prepared: Prepared, brief: Brief) -> list[str]:
    """Lowers the concurrency of an embedded run, if it must, and says so."""
    if not prepared.place.is_embedded or brief.concurrency <= (room := room_for_calls()):
        return []
    wanted, brief.concurrency = brief.concurrency, room
    return [lack_of_room(wanted, room)]


def _start_fleet(prepared: Prepared, stack: ExitStack) -> "LocalFleet | None":
    size = prepared.place.workers
    if not size:
        return None
    from orchestrator.fleet.local import LocalFleet

    slots = prepared.given.get("slots") or max(DEFAULT_SLOTS, math.ceil(prepared.concurrency / size))
    fleet = LocalFleet(prepared.project, size, slots, prepared.process_slots)
    stack.callback(fleet.stop)
    fleet.start()
    return fleet


def _open_run(
    prepared: Prepared, brief: Brief, held: lease.Lease, halting: Halting, answers: dict[str, Answer]
) -> tuple[RunFolder, Ledger]:
    """launch.json comes last: until it is there, the run has not begun."""
    project, past = prepared.project, brief.past
    run = RunFolder((past.runs[0].path / "attempts" if past.runs else project.home / "runs") / prepared.run_id)
    with entries_synced_together():
        for folder in (run.workers, run.outputs, project.root / prepared.workspace):
            make_folder(folder)
        for name, source in prepared.sources.items():
            write_whole(run.runtime / "source" / name, source)
        write_whole(run.items_path, prepared.items.encode(), exclusive=True)
        ledger = Ledger(run, held, halting)
    launch = Launch(
        run_id=run.id,
        attempt=past.runs[-1].launch.attempt + 1 if past.runs else 0,
        started_at=time.time(),
        workflow=prepared.loaded.name,
        target=prepared.target,
        sources=prepared.source_digests,
        input=prepared.input,
        items_sha256=prepared.items_digest,
        options=prepared.restorable,
        model=prepared.models.default,
        models=prepared.models.digests(),
        place=str(prepared.place),
        workspace=prepared.workspace,
        owner=project.relative(held.heartbeat),
        answers=answers,
        keep=list(brief.keep),
        predecessor=past.bounds[-1] if past.runs else None,
        sample=Sample(prepared.items.sample, len(prepared.items.values)) if prepared.items.sample else None,
    )
    try:
        if past.runs:  # its lengths are about to be recorded, and it may have died before its last sync
            for log in (past.runs[-1].requests, past.runs[-1].replay):
                with writing(log):
                    sync(log)
        held.check()
        write_document(run.launch_path, launch)
    except BaseException:
        ledger.close()
        raise
    with suppress(Unwritable):
        write_readme(run)
        if not past.runs:
            link_back(project.root / prepared.workspace, run)
    return run, ledger


def _persist(prepared: Prepared, run: RunFolder, result: Result, held: lease.Lease) -> bool:
    """A result that can't be stored turns into a failure, so that nobody takes the run for a success."""
    try:
        held.check()
        write_result(run, result)
    except (Displaced, Unwritable) as fault:
        if result.status in ("completed", "awaiting_operator"):
            result.status, result.error = "failed", str(fault)
            result.failure = failure_of_fault(run, fault)
        return False
    if result.failure and result.status == "failed":
        log_failure(prepared.project, run.id, result.failure)
    with suppress(FanfoldError):
        write_result_copy(run, result)
        write_readme(run)
    return True
