"""What a workflow may do, and at most how many calls that takes, without running it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.authoring import catalog
from orchestrator.authoring.graph.steps import Step
from orchestrator.authoring.graph.tracing import Tracer
from orchestrator.authoring.graph.worst_case import most_calls
from orchestrator.authoring.source.counts import UNBOUNDED, Count
from orchestrator.authoring.source.parsing import Unparsed, read_source, too_deep
from orchestrator.authoring.source.program import program_of


@dataclass(frozen=True)
class Graph:
    steps: list[Step]
    most_calls: Count


def graph_of(project: Project, path: Path) -> Graph:
    """Saved children are counted too."""
    entered: set[Path] = set()

    def trace(file: Path) -> Graph:
        program = program_of(read_source(file))
        if program.workflow is None:
            raise Unparsed("no-workflow", "It has no workflow.", "Mark one `async def` function with @workflow.")
        entered.add(file)
        try:
            steps = Tracer(program, lambda target: calls_of_child(target, file.parent)).block(program.workflow.body)
        finally:
            entered.discard(file)
        return Graph(steps, most_calls(steps))

    @cache
    def calls_of_child(target: str, beside: Path) -> Count:
        try:
            child = catalog.find_child(project, target, beside)
            return UNBOUNDED if child in entered else trace(child).most_calls
        except Refused:
            return UNBOUNDED

    try:
        return trace(path)
    except RecursionError:
        raise Refused("too-deep", f"{path}: {too_deep()}") from None
    except Unparsed as problem:
        raise Refused(problem.code, f"{path}: {problem}") from None
