"""A workflow's documents: artifacts that it publishes and reads, and its prompt files."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

import msgspec

from evidence import artifacts
from evidence.documents import Artifact
from evidence.errors import Displaced, Refused, Unwritable
from orchestrator.engine import checks
from orchestrator.engine.branch import digest
from orchestrator.engine.errors import Halted, WorkflowError
from orchestrator.engine.scope import current_scope
from orchestrator.engine.session import Session

_SLOT = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def publish(session: Session, name: str, text: str, primary: bool) -> Artifact:
    scope = current_scope.get()
    if session.branch().parked:
        raise Halted
    if problem := artifacts.name_problem(checks.text("An artifact's name", name)):
        raise WorkflowError(f"{problem}, so {name!r} won't do.")
    if primary and scope.primary:
        raise WorkflowError(f"A run has one primary artifact, and this one's is {scope.primary.name}.")
    data = session.brief.redactor.text(checks.text("An artifact's text", text)).encode()
    artifact = artifacts.describe(session.lineage, name, data)
    if scope.run:
        try:
            session.recorder.check_lease()
            artifacts.store(scope.run, artifact, data)
        except (Displaced, Unwritable) as fault:
            session.halting.fail(fault)
            raise Halted from None
    else:
        session.unstored[artifact] = data
    scope.artifacts.append(artifact)
    scope.primary = artifact if primary else scope.primary
    return artifact


def reference(given: Any) -> Artifact:
    """A reference may have been through JSON, as in a child's value or a run's input."""
    try:
        return given if isinstance(given, Artifact) else msgspec.convert(given, Artifact, from_attributes=True)
    except msgspec.ValidationError:
        raise WorkflowError(f"An artifact must be what publish_artifact gave, not {given!r:.200}.") from None


def consume(session: Session, given: Artifact | Mapping[str, str]) -> str:
    artifact = reference(given)
    if artifact in session.unstored:
        return session.unstored[artifact].decode()
    is_ours = artifact.run_id == session.lineage
    shown_by = current_scope.get().run if is_ours else session.brief.project.newest_of(artifact.run_id)
    return artifacts.read(session.brief.project, artifact, shown_by)


def fill_prompt(session: Session, path: str | PathLike[str], values: dict[str, object]) -> str:
    """In one pass, so that braces in a value stay text."""
    scope, name = current_scope.get(), fspath(path)
    try:
        found, template = session.brief.library.read_prompt(name, scope.loaded.folder)
    except Refused as refusal:
        raise WorkflowError(str(refusal)) from None
    session.rest_on(f"The prompt file {session.brief.project.relative(found)}", template)
    if scope.parent:
        scope.basis.prompts.add((name, session.brief.project.relative(scope.loaded.folder), digest(template.encode())))
    slots = set(_SLOT.findall(template))
    if missing := sorted(slots - values.keys()):
        raise WorkflowError(f"The prompt file {path} needs a value for {', '.join(missing)}.")
    if unused := sorted(values.keys() - slots):
        raise WorkflowError(f"The prompt file {path} has no {{{{{unused[0]}}}}}, so that value would go unused.")
    return checks.text(
        f"The prompt file {path}", _SLOT.sub(lambda slot: str(values[slot[1]]), template), may_be_blank=False
    )
