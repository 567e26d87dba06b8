"""Everything that can be refused before a run takes its workspace. Nothing is written here."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evidence.documents import Options
from evidence.errors import Refused
from evidence.items import ItemList
from evidence.project import Project
from evidence.run_folder import RunFolder, new_run_id
from evidence.work import Limits
from orchestrator.authoring import catalog, loader
from orchestrator.authoring.plain_use import asks_live, models_named
from orchestrator.engine.handoffs import NO_OPERATOR
from orchestrator.engine.workflow import Loaded
from orchestrator.launch.items import gather_items
from orchestrator.launch.library import Library
from orchestrator.launch.limits import with_defaults, with_given
from orchestrator.launch.mapping import MAP_TARGET, check_map, map_items
from orchestrator.launch.models import Models, StandInModels
from orchestrator.launch.options import (
    DEFAULT_CONCURRENCY,
    DEFAULT_PROCESS_SLOTS,
    MOST_IN_FLIGHT,
    MOST_WORKERS,
    LaunchOptions,
)
from orchestrator.launch.place import Place, choose_place
from orchestrator.launch.row_models import check_rows
from orchestrator.launch.settings import read_settings


@dataclass
class Prepared:
    project: Project
    run_id: str
    resumes: RunFolder | None
    target: str
    loaded: Loaded
    sources: dict[str, bytes]  # with those of the saved children that it plainly names
    library: Library
    input: str | None
    arguments: tuple[Any, ...]
    items: ItemList
    item_notes: list[str]
    models: Models
    uses_echo: bool
    concurrency: int
    place: Place
    workspace: str
    restorable: Options
    limits: Limits
    process_slots: int
    given: LaunchOptions
    unattended: bool = False

    @property
    def source_digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(source).hexdigest() for name, source in self.sources.items()}

    @cached_property
    def items_digest(self) -> str:
        return hashlib.sha256(self.items.encode()).hexdigest()


def prepare(
    target: str | os.PathLike[str] | Callable[..., Any] | None, given: LaunchOptions, *, dry_run: bool
) -> Prepared:
    _check_options(given)
    project = Project.find(given.get("project"))
    settings = read_settings(project)
    resume = given.get("resume")
    resumes = None if resume is None else project.find_run(resume).lineage()[-1]
    before = resumes.launch if resumes else None
    restored = before.options if before else Options()

    stored_target, loaded = _load(project, target, resumes, given.get("expect_sha256"))
    text = _input(loaded, given, before.input if before else None)
    arguments = loaded.arguments(text)
    library = Library(project)
    sources = dict(loaded.sources)
    for number, child in enumerate(library.descendants(loaded).values(), 1):
        sources.update({f"{number}.{child.name}/{path}": source for path, source in child.sources.items()})
    operator = next((mode for mode in (given.get("operator"), restored.operator) if mode is not None), _has_terminal())
    if not operator and asks_live(sources.values()):
        raise Refused("no-operator", f"{loaded.name} has an agent with ask=True. {NO_OPERATOR}")
    items, found = gather_items(project, given, resumes)
    if stored_target == MAP_TARGET:
        check_map(text, items, found, project.root)
    check_rows(loaded, items, found)

    caps, limits = with_given(restored.caps, given), with_given(restored.limits, given)
    # A default that came from a settings file isn't restored, so that an edit to that file is noticed.
    named_model = given.get("model") or restored.model
    model_variable = os.environ.get("FANFOLD_MODEL") or restored.model_variable
    models = (StandInModels if given.get("stand_in") else Models)(
        settings, project.root, caps, named_model or model_variable, before.model if before else None
    )
    concurrency = given.get("concurrency") or restored.concurrency
    place = Place() if dry_run else choose_place(project, settings, given, restored.workers)
    used = models_named(sources.values())
    models.digests()  # refuses a default or a role that names no model
    resolved = [models.resolve(name)[0] for name in used]
    resolved += [models.resolve(None)[0]] if models.default and not caps.hard else []
    if not dry_run and not place.broker:
        for name in used:
            models.require_key(name)
    place.check()
    run_id = new_run_id()
    restorable = Options(named_model, concurrency, place.workers, caps, limits, operator, model_variable)
    return Prepared(
        project=project,
        run_id=run_id,
        resumes=resumes,
        target=stored_target,
        loaded=loaded,
        sources=sources,
        library=library,
        input=text,
        arguments=arguments,
        items=items,
        item_notes=found.notes,
        models=models,
        uses_echo=any(model.api == "echo" for model in resolved),
        concurrency=concurrency or settings.concurrency or DEFAULT_CONCURRENCY,
        place=place,
        workspace=_workspace(project, given, run_id, resumes),
        restorable=restorable,
        limits=with_defaults(limits, settings),
        process_slots=settings.process_slots or DEFAULT_PROCESS_SLOTS,
        given=given,
    )


def _check_options(given: LaunchOptions) -> None:
    if unknown := given.keys() - LaunchOptions.__annotations__.keys():
        known = ", ".join(LaunchOptions.__annotations__)
        raise Refused("bad-option", f"launch has no option {unknown.pop()!r}. It takes: {known}.")
    for name, most in (("concurrency", MOST_IN_FLIGHT), ("slots", MOST_IN_FLIGHT), ("workers", MOST_WORKERS)):
        value = given.get(name)
        if value is not None and (type(value) is not int or not 1 <= value <= most):
            raise Refused("bad-option", f"--{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    if (given.get("fresh") or given.get("keep")) and given.get("resume") is None:
        raise Refused("bad-option", "--fresh and --keep are about recorded answers. Add --resume RUN.")
    if given.get("answers") and given.get("resume") is None:
        raise Refused("bad-option", "Answers are for a run that waits. Name it with resume.")


def _input(loaded: Loaded, given: LaunchOptions, restored: str | None) -> str | None:
    text, as_json = given.get("input"), given.get("input_json")
    if as_json is not None and text is not None:
        raise Refused("bad-input", "Give the input once: after `--`, or with --input-json.")
    if as_json is not None and loaded.workflow.takes_input and not loaded.input_type:
        raise Refused(
            "bad-input", f"{loaded.name} takes text, which goes after `--`. --input-json is for a typed input."
        )
    text = next((one for one in (text, as_json) if one is not None), restored)
    if text is not None and (not isinstance(text, str) or re.search(r"[\ud800-\udfff]", text)):
        raise Refused("bad-input", "The input must be text, in UTF-8.")
    return text


def _has_terminal() -> bool:
    return sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()


def _load(
    project: Project,
    target: str | os.PathLike[str] | Callable[..., Any] | None,
    resumes: RunFolder | None,
    sha256: str | None,
) -> tuple[str, Loaded]:
    """The target as it is stored, and its workflow."""
    is_map = (resumes.launch.target if resumes and target is None else target) == MAP_TARGET
    if sha256 is not None and (callable(target) or is_map):
        raise Refused("bad-option", "--expect-sha256 is for a workflow's file. Leave it out, or name the file.")
    if callable(target):
        return "", loader.load_function(target)
    if is_map:
        return MAP_TARGET, replace(loader.load_function(map_items), name="map")
    if target is not None:
        name = os.fspath(target)
        path = catalog.find(project, name, Path.cwd())
    elif resumes is None:
        raise Refused(
            "no-target", "Name a workflow to run, or give --resume RUN. Try: fanfold run live-smoke --model echo"
        )
    elif resumes.launch.target:
        name = resumes.launch.target
        path = catalog.find(project, name, project.root)
    else:
        raise Refused(
            "no-target", f"Run {resumes.id} was given a function. Give it again, or its file, with the resume."
        )
    return project.relative(path) if catalog.is_path(name) else name, loader.load_file(path, sha256)


def _workspace(project: Project, given: LaunchOptions, run_id: str, resumes: RunFolder | None) -> str:
    name, folder = given.get("run_name"), given.get("workspace_dir")
    if name is not None and folder is not None:
        raise Refused("bad-option", "Give only one of --run-name and --workspace-dir.")
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise Refused("bad-option", "--run-name takes up to 100 letters, digits, dots, dashes and underscores.")
    if resumes and name is None and folder is None:
        return resumes.launch.workspace
    path = project.home / "workspaces" / (name or run_id) if folder is None else Path(folder).resolve()
    if path.exists() and not path.is_dir():
        raise Refused("bad-option", f"The workspace {path} is not a folder. Name another.")
    workspace = project.relative(path)
    if resumes and workspace != resumes.launch.workspace:
        raise Refused(
            "bad-option", f"A resume stays in its workspace, {resumes.launch.workspace}. Leave that option out."
        )
    return workspace
