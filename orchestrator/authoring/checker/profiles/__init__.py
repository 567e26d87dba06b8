"""Subsets of Python for generated workflows, small enough that a reader sees all that they do. They are no sandbox."""

from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.checker.profiles import bounds, grammar, opacity, vocabulary
from orchestrator.authoring.checker.profiles.allowances import ALLOWANCES
from orchestrator.authoring.source.program import Program
from orchestrator.engine.verdicts import Profile


def find(program: Program, profile: Profile) -> Iterator[Finding]:
    allowed = ALLOWANCES[profile]
    yield from grammar.find(program, allowed)
    yield from vocabulary.find(program, allowed)
    yield from bounds.find(program)
    if not allowed.computes:
        yield from opacity.find(program)
