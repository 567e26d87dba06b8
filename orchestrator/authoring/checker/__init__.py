"""Finds the mistakes that cost money, and holds generated code to a profile, without importing the file."""

import hashlib
import re
from pathlib import Path
from typing import get_args

from evidence.errors import Refused
from orchestrator.authoring.checker import awaiting, calls, captures, declaration, phases, profiles, unrecorded
from orchestrator.authoring.source.parsing import Unparsed, read_source, too_deep, within_size
from orchestrator.authoring.source.program import Program
from orchestrator.engine.verdicts import Diagnostic, Profile, Verdict

PROFILES: tuple[Profile, ...] = get_args(Profile)

_RULES = (declaration.find, awaiting.find, captures.find, calls.find, phases.find, unrecorded.find)
_IGNORE = re.compile(r"#\s*fanfold:\s*ignore\[([\w\s,-]+)\]")


def check(source: bytes | Path, profile: str | None = None) -> Verdict:
    """A profile that the file declares is checked as well as the one given. Only an unknown one raises."""
    if profile is not None and profile not in PROFILES:
        raise Refused("bad-option", f"There is no profile {profile!r}. Give one of {', '.join(PROFILES)}.")
    asked, sha256 = next((name for name in PROFILES if name == profile), None), None
    try:
        data = read_source(source) if isinstance(source, Path) else within_size(source)
        sha256 = hashlib.sha256(data).hexdigest()
        program = Program(data)
        held_to = [name for name in dict.fromkeys((asked, declared_profile(program))) if name]
        diagnostics = _diagnose(program, held_to)
    except Unparsed as problem:
        diagnostic = Diagnostic(*problem.span, problem.code, "error", problem.problem, problem.remedy)
        return Verdict(False, sha256, asked, (diagnostic,))
    ok = all(diagnostic.severity == "warning" for diagnostic in diagnostics)
    return Verdict(ok, sha256, held_to[0] if held_to else None, diagnostics)


def declared_profile(program: Program) -> Profile | None:
    return next((name for name in PROFILES if name == program.declared("profile", str)), None)


def _diagnose(program: Program, held_to: list[Profile]) -> tuple[Diagnostic, ...]:
    try:
        findings = [finding for rule in _RULES for finding in rule(program)]
        findings += [finding for profile in held_to for finding in profiles.find(program, profile)]
    except RecursionError:  # names that are each defined by the one before
        raise too_deep() from None
    found = sorted(finding.located(program.lines) for finding in findings)
    once = {(d.line, d.column, d.end_line, d.end_column, d.code): d for d in found}.values()
    # Generated code must not excuse itself.
    return tuple(diagnostic for diagnostic in once if held_to or not _is_ignored(diagnostic, program.lines))


def _is_ignored(diagnostic: Diagnostic, lines: list[str]) -> bool:
    comments = (_IGNORE.search(lines[line - 1]) for line in {diagnostic.line, diagnostic.end_line})
    return any(comment and diagnostic.code in re.split(r"[\s,]+", comment[1]) for comment in comments)
