"""Saved children: another workflow as a branch of this run, with a folder and a checkpoint of its own."""

import asyncio
import os
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from evidence import children
from evidence.errors import Displaced, Refused, Unwritable
from evidence.items import ItemList
from orchestrator.engine import checkpoints, checks
from orchestrator.engine.branch import Branch, current_branch, digest, shown_key
from orchestrator.engine.child_evidence import ChildEvidence
from orchestrator.engine.errors import GroupFailed, Halt, Halted, Outcome, WorkflowError
from orchestrator.engine.items import Items
from orchestrator.engine.scope import Scope, current_scope
from orchestrator.engine.session import Session
from orchestrator.engine.values import returned_failure, stored_form, to_json
from orchestrator.engine.workflow import cycle_in

MOST_DEPTH = 8


async def call_workflow(session: Session, scope: Scope, branch: Branch, arguments: list[Any]) -> tuple[Any, str | None]:
    """The run's own, or a child. Gives its value as stored, and the message if returning that is a failure."""
    current_scope.set(scope)
    current_branch.set(branch)
    try:
        value = await scope.loaded.workflow.function(*arguments)
        if branch.parked:
            raise Halted
        stored = session.brief.redactor.value(stored_form(value))
    except (Exception, SystemExit):
        session.branch_failed(branch)
        raise
    if message := returned_failure(value, of_workflow=True):
        session.branch_failed(branch)
    return stored, message


async def invoke(
    session: Session,
    make_run: Callable[[Session], Any],
    target: Any,
    key: str | int,
    given: Any,
    items: Iterable[Any] | None,
) -> Any:
    outer = current_scope.get()
    [key] = map(str, checks.keys([key], 1))
    try:
        loaded = session.brief.library.load(target, outer.loaded.folder)
        text = given if given is None or isinstance(given, str) else to_json(given).decode()
        arguments = loaded.arguments(text)
        members = checks.as_list("items", () if items is None else items)
        listed = ItemList(stored_form(members))
    except (Refused, TypeError) as error:
        raise WorkflowError(f"The saved child {key!r}: {error}") from None
    scope = Scope(loaded, Items(listed), None, outer, f"{outer.identity}/w{digest(key.encode())}")
    _check_place(session, scope, key)
    scope.items.belong_to(outer.items, members)
    if not callable(target):
        session.rest_on(f"The workflow {os.fspath(target)} that {outer.loaded.name} invokes", loaded.digest)
        outer.basis.invoked.add((os.fspath(target), session.brief.project.relative(outer.loaded.folder), loaded.digest))
    parent = session.occupy_branch()
    # It is known by its key alone, so that moving the call to another branch moves none of its own.
    branch = parent.fork("", shown_key(key))
    branch.identity, branch.within, history_at_fork = scope.identity, parent.path, parent.history
    if session.moves:
        session.moves.expect([branch.path])
    covered = digest(to_json((scope.identity, loaded.digest, text, listed, session.brief.models), canonical=True))
    try:
        if skipped := await _skip(session, covered):
            branch.fold(skipped.run_id)
            scope.basis.include(skipped)
            session.voice.say(
                "log", f"The saved child {key} is skipped: run {skipped.run_id} did it here.", parent.keys
            )
            return skipped.value
        evidence = ChildEvidence(session, scope, key, text, _in_workspace(session, covered))
        # A task of its own, so that the child's branch and scope end with it.
        return await asyncio.create_task(_run(session, scope, branch, evidence, [make_run(session), *arguments]))
    except (Displaced, Unwritable) as fault:
        session.halting.fail(fault)
        raise Halted from None
    finally:
        parent.join(branch, history_at_fork)
        parent.busy = False
        outer.basis.include(scope.basis)


def _check_place(session: Session, scope: Scope, key: str) -> None:
    """Ends the run, since the branches beside this one would spend money on a plan that can't work."""
    assert scope.parent
    problem = cycle_in([outer.loaded for outer in scope.chain])
    if not problem and len(scope.chain) - 1 > MOST_DEPTH:
        problem = f"Saved children nest at most {MOST_DEPTH} deep."
    elif not problem and key in scope.parent.child_keys:
        problem = f"The key {key!r} is given to two saved children. Each needs its own."
    if problem:
        session.halting.abort(Halt("failed", session.branch().phase or "workflow", "workflow-error", problem))
        raise WorkflowError(problem)
    scope.parent.child_keys.add(key)


def _in_workspace(session: Session, covered: str) -> str:
    """Between lineages, no history says what a child's work rested on. So an edit to any parent voids it."""
    return digest(to_json((covered, [scope.loaded.digest for scope in current_scope.get().chain])))


async def _skip(session: Session, covered: str) -> children.Checkpoint | None:
    """Another lineage's checkpoint. In its own lineage, a child is replayed call by call."""

    async def look_up() -> Any:
        found = children.read_checkpoint(
            session.brief.project, session.brief.workspace, _in_workspace(session, covered)
        )
        return msgspec.to_builtins(found) if found and checkpoints.stands(session, found) else None

    found = await session.draw_slowly(f"child {covered}", look_up)
    return msgspec.convert(found, children.Checkpoint) if found else None


async def _run(session: Session, scope: Scope, branch: Branch, evidence: ChildEvidence, arguments: list[Any]) -> Any:
    await evidence.open()
    value = None
    try:
        value, message = await call_workflow(session, scope, branch, arguments)
        if message:
            outcome = Outcome(evidence.key, False, value, "returned-failure", message)
            raise GroupFailed(f"the saved child {scope.loaded.name}", [outcome], None)
    except BaseException as error:
        await evidence.close(value, error, branch)
        if isinstance(error, SystemExit):  # it would end the loop from this task
            raise WorkflowError(f"The saved child {scope.loaded.name} called sys.exit.") from error
        raise
    await evidence.close(value, None, branch)
    return value
