"""The files that a running workflow names: saved children and prompts. Each is read once in a run."""

import os
from pathlib import Path
from typing import Any

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.authoring import catalog, loader
from orchestrator.authoring.plain_use import children_named
from orchestrator.engine.verdicts import Profile, Verdict
from orchestrator.engine.workflow import Loaded, cycle_in
from orchestrator.launch.text_files import read_text


class Library:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._named: dict[tuple[Any, Path], Loaded] = {}
        self._loaded: dict[Path, Loaded] = {}
        self._prompts: dict[Path, str] = {}

    def load(self, target: Any, beside: Path) -> Loaded:
        if not (callable(target) or isinstance(target, str | os.PathLike)):
            raise Refused("unknown-target", f"A target is a workflow's name, path or function, not {target!r:.200}.")
        if (target, beside) not in self._named:
            found = loader.load_function(target) if callable(target) else self._load_file(os.fspath(target), beside)
            self._named[target, beside] = found
        return self._named[target, beside]

    def read_prompt(self, name: str, beside: Path) -> tuple[Path, str]:
        path = next((folder / name for folder in (beside, self._project.root) if (folder / name).is_file()), None)
        if path is None:
            raise Refused("no-prompt", f"There is no prompt file {name} beside the workflow, or in the project's root.")
        if path not in self._prompts:
            self._prompts[path] = read_text(path).replace("\r\n", "\n")
        return path, self._prompts[path]

    def check_source(self, path: Path, profile: Profile | None) -> Verdict:
        from orchestrator.authoring.checker import check

        return check(path, profile)

    def descendants(self, loaded: Loaded, chain: tuple[Loaded, ...] = ()) -> dict[str, Loaded]:
        """The children that its source plainly names, and theirs, by origin. Refuses a cycle or an unknown one."""
        chain = (*chain, loaded)
        if problem := cycle_in(chain):
            raise Refused("cycle", problem)
        found: dict[str, Loaded] = {}
        for target in children_named(loaded.sources.values()):
            child = self.load(target, loaded.folder)
            found |= {child.origin: child, **self.descendants(child, chain)}
        return found

    def _load_file(self, target: str, beside: Path) -> Loaded:
        path = catalog.find_child(self._project, target, beside)
        if path not in self._loaded:
            self._loaded[path] = loader.load_file(path)
        return self._loaded[path]
