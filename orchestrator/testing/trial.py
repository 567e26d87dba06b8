"""A scripted run, and what a test can ask of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from evidence import artifacts
from evidence.errors import Refused
from evidence.project import Project
from orchestrator.launch import Target, launch
from orchestrator.launch.continuing import pick
from orchestrator.launch.options import LaunchOptions
from orchestrator.testing.script import Ask, Script


def run_scripted(target: Target, script: Mapping[str, Any], /, **options: Unpack[LaunchOptions]) -> "Trial":
    """Runs a name, a path or a function to its end. The options are those of `launch`, and need `project`.

    An answer is a text, a value for `output=`, a function of the Ask, Fail(), or InTurn(...) of those. A command's is
    its output, a CommandResult, or REAL. A call with no answer raises Unscripted, whatever the workflow does about it.
    """
    if options.get("project") is None:
        raise Refused("no-project", "Give project=tmp_path, so that a test leaves no run in your own project.")
    return Trial(target, Script(script), options)


class Trial:
    def __init__(self, target: Target, script: Script, options: LaunchOptions) -> None:
        self._target, self._script = target, script
        self._project = Project.find(options["project"])
        before = len(script.asks)
        given: LaunchOptions = {"operator": True, **options, "stand_in": script}
        self.record = launch(target, **given)  # all that result.json holds
        if script.errors:
            raise script.errors[0]
        self.status, self.result, self.error = self.record.status, self.record.result, self.record.error
        self.asks: list[Ask] = script.asks[before:]  # a reused answer is not among them

    def __repr__(self) -> str:
        return f"Trial({self.status}, result={self.result!r:.300}, error={self.error!r}, labels={self.labels!r:.300})"

    @property
    def labels(self) -> list[str]:
        return [ask.label for ask in self.asks]

    @property
    def project(self) -> Path:
        return self._project.root

    def prompts(self, label: str) -> list[str]:
        return [ask.prompt for ask in self.asks if ask.label == label]

    def artifact(self, name: str) -> str:
        """The text that was last published under this name."""
        named = [artifact for artifact in self.record.artifacts if artifact.name == name]
        if not named:
            raise AssertionError(f"No artifact is named {name!r}: {[found.name for found in self.record.artifacts]}")
        return artifacts.read(self._project, named[-1], None)

    def answer(self, text: str | None, question: str | None = None) -> "Trial":
        """Continues a run that awaits the operator. None declines. `question` picks one of several."""
        if not self.record.questions:
            raise AssertionError(f"No question is waiting: {self!r}")
        chosen = pick(self._project.find_run(self.record.run_id), self.record.questions, question)
        return self.resume(None, answers={chosen.id: text})

    def resume(self, script: Mapping[str, Any] | None = None, /, **options: Unpack[LaunchOptions]) -> "Trial":
        """With another script, or going on with this one."""
        given: LaunchOptions = {**options, "project": self.project, "resume": self.record.run_id}
        return Trial(self._target, self._script if script is None else Script(script), given)
