"""Finds the mistakes that cost money, and holds generated code to a profile, without importing the file."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from evidence.errors import Refused
from orchestrator.authoring.checker import awaiting, calls, captures, declaration, phases, profiles, unrecorded
from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.helpers import helpers_of
from orchestrator.authoring.source.parsing import Unparsed, read_source, too_deep, within_size
from orchestrator.authoring.source.program import Program, program_of
from orchestrator.engine.verdicts import Diagnostic, Profile, Verdict

PROFILES: tuple[Profile, ...] = get_args(Profile)

Rule = Callable[[Program], Iterable[Finding]]

_RULES_FOR_HELPERS: tuple[Rule, ...] = (awaiting.find, captures.find, calls.find, unrecorded.find)
_RULES = (declaration.find, phases.find, *_RULES_FOR_HELPERS)
_WORD = re.compile(rb"\w+")
_IGNORE = re.compile(r"#\s*fanfold:\s*ignore\[([\w\s,-]+)\]")


def check(source: bytes | Path, profile: str | None = None) -> Verdict:
    """A profile that the file declares is checked as well as the one given. Only an unknown one raises."""
    if profile is not None and profile not in PROFILES:
        raise Refused("bad-option", f"There is no profile {profile!r}. Give one of {', '.join(PROFILES)}.")
    asked, sha256 = next((name for name in PROFILES if name == profile), None), None
    try:
        data = read_source(source) if isinstance(source, Path) else within_size(source)
        sha256 = hashlib.sha256(data).hexdigest()
        program = program_of(data)
        held_to = [name for name in dict.fromkeys((asked, declared_profile(program))) if name]
        rules: list[Rule] = [*_RULES, *(partial(profiles.find, profile=name) for name in held_to)]
        # Generated code must not excuse itself.
        diagnostics = _diagnose(program, rules, excusable=not held_to)
        if isinstance(source, Path) and program.workflow:
            diagnostics += tuple(_of_helpers(source, data, program))
    except Unparsed as problem:
        return Verdict(False, sha256, asked, (_diagnostic(problem),))
    ok = all(diagnostic.severity == "warning" for diagnostic in diagnostics)
    return Verdict(ok, sha256, held_to[0] if held_to else None, diagnostics)


def declared_profile(program: Program) -> Profile | None:
    return next((name for name in PROFILES if name == program.declared("profile", str)), None)


def _of_helpers(path: Path, source: bytes, program: Program) -> Iterator[Diagnostic]:
    """Each is placed at the import that leads to it."""
    helpers = list(helpers_of(path, source))
    sources = {path: source, **{helper.path: helper.source for helper in helpers}}
    words = {file: set(_WORD.findall(text)) for file, text in sources.items()}
    for helper in helpers:
        used = {word.decode() for file in words if file != helper.path for word in words[file]}
        try:
            found = _diagnose(Program(within_size(helper.source), used), _RULES_FOR_HELPERS, excusable=True)
        except Unparsed as problem:
            found = (_diagnostic(problem),) if problem.code == "syntax-error" else ()
        at = Finding("unreadable", helper.through, "", "").located(program.lines)
        for one in found:
            message = f"In {helper.path.relative_to(path.parent)}, line {one.line}: {one.message}"
            yield replace(at, code=one.code, severity=one.severity, message=message, remedy=one.remedy)


def _diagnostic(problem: Unparsed) -> Diagnostic:
    return Diagnostic(*problem.span, problem.code, "error", problem.problem, problem.remedy)


def _diagnose(program: Program, rules: Iterable[Rule], *, excusable: bool) -> tuple[Diagnostic, ...]:
    try:
        findings = [finding for rule in rules for finding in rule(program)]
    except RecursionError:  # names that are each defined by the one before
        raise too_deep() from None
    found = sorted(finding.located(program.lines) for finding in findings)
    once = {(d.line, d.column, d.end_line, d.end_column, d.code): d for d in found}.values()
    return tuple(diagnostic for diagnostic in once if not (excusable and _is_ignored(diagnostic, program.lines)))


def _is_ignored(diagnostic: Diagnostic, lines: list[str]) -> bool:
    comments = (_IGNORE.search(lines[line - 1]) for line in {diagnostic.line, diagnostic.end_line})
    return any(comment and diagnostic.code in re.split(r"[\s,]+", comment[1]) for comment in comments)
