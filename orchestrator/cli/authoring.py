"""Commands that read workflows. None of them executes one."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.authoring.catalog import hyphenated, names
from orchestrator.cli.completion import SOURCE
from orchestrator.cli.terminal import emit_json, json_option, one_line, project_option, show, show_result, tell
from orchestrator.engine.verdicts import Profile

if TYPE_CHECKING:
    from orchestrator.authoring.listing import Entry

_RUNS_SHOWN = 5


def _printable(path: object) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(str(path)).decode(errors="backslashreplace")


def _as_json(entry: "Entry") -> dict[str, Any]:
    return {**asdict(entry), "name": _printable(entry.name), "path": _printable(entry.path)}


@click.command("list")
@click.argument("query", nargs=-1)
@json_option
@project_option
def list_workflows(query: tuple[str, ...], as_json: bool, project: Project) -> None:
    """List the project's, the user's and the packaged workflows, and the sources of recent runs."""
    from orchestrator.authoring.listing import entries

    found = entries(project, " ".join(query))
    if as_json:
        return emit_json(list(map(_as_json, found)))
    width = max((len(entry.name) for entry in found), default=0)
    lines = [f"{entry.name:<{width}}  {entry.origin:<8}  {_summary(entry)}".rstrip() for entry in found]
    return show("\n".join(lines) or f"No workflow matches {' '.join(query)!r}. To see them all: fanfold list")


def _summary(entry: "Entry") -> str:
    shadow = f"(shadowed by the {entry.shadowed_by}'s) " if entry.shadowed_by else ""
    file = f"{entry.path.name}: " if entry.origin == "run" and not entry.problem else ""
    return shadow + one_line(f"Broken: {entry.problem}" if entry.problem else file + entry.description, 300)


@click.command()
@click.argument("target", type=SOURCE, metavar="NAME")
@click.option("--source", "as_source", is_flag=True, help="Print the file itself.")
@json_option
@project_option
def info(target: str, as_source: bool, as_json: bool, project: Project) -> None:
    """Describe a workflow. NAME may also be a .py path, or run:RUN for the source that a run kept."""
    from orchestrator.authoring import history
    from orchestrator.authoring.checker import check
    from orchestrator.authoring.graph import graph_of
    from orchestrator.authoring.listing import entry_of

    entry = entry_of(project, target)
    if entry.problem:
        raise Refused("bad-workflow", f"{entry.path}: {entry.problem}")
    if as_source:
        return show_result(entry.path.read_bytes().decode(errors="backslashreplace"))
    calls, verdict = graph_of(project, entry.path).most_calls, check(entry.path)
    runs = [run.id for run, digest in history.past_runs(project) if digest == entry.sha256][:_RUNS_SHOWN]
    if as_json:
        return emit_json({**_as_json(entry), "most_calls": calls.formula, "passes_check": verdict.ok, "runs": runs})
    facts = {
        "File": f"{entry.path} ({entry.origin})",
        "SHA-256": entry.sha256,
        "Input": entry.input or "none",
        "Items": "it reads them" if entry.takes_items else None,
        "Profile": entry.profile,
        "Phases": ", ".join(entry.phases),
        "Tools": entry.tools,
        "Calls": f"at most {calls}" if calls.formula else "the source gives no bound",
        "Check": "passes" if verdict.ok else f"fails. See: fanfold check {target}",
        "Runs": ", ".join(runs),
    }
    lines = [f"{name + ':':<9} {one_line(fact, 1000)}" for name, fact in facts.items() if fact]
    heading = one_line(f"{entry.name}: {entry.description}".removesuffix(": "), 1000)
    return show("\n".join([heading, *lines, *(["", entry.notes] if entry.notes else [])]))


@click.command()
@click.argument("name", type=SOURCE)
@click.option(
    "--from",
    "pattern",
    type=SOURCE,
    metavar="PATTERN",
    help="A name, a .py path or run:RUN. Default: the workflow called NAME, if there is one, else fixed.",
)
@project_option
def new(name: str, pattern: str | None, project: Project) -> None:
    """Copy a pattern into the project's .fanfold/workflows. It never overwrites."""
    from orchestrator.authoring.copying import copy_pattern

    before = set(map(hyphenated, names(project)))
    show("\n".join(f"Created {project.relative(path)}" for path in copy_pattern(project, name, pattern)))
    if hidden := sorted(before.difference(map(hyphenated, names(project)))):
        tell(f"The project now owns this whole namespace, which hides: {', '.join(hidden)}.")


@click.command("check")
@click.argument("target", type=SOURCE, metavar="FILE")
@click.option("--profile", type=click.Choice(get_args(Profile)), help="Hold it to this subset of Python too.")
@json_option
@project_option
def check_file(target: str, profile: str | None, as_json: bool, project: Project) -> int:
    """Find a workflow's mistakes without importing it. Exits with 1 on an error. FILE may also be a name."""
    from orchestrator.authoring.checker import check
    from orchestrator.authoring.listing import path_of

    path = path_of(project, target)
    verdict = check(path, profile)
    if as_json:
        emit_json({"path": _printable(path), **asdict(verdict)})
    else:
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        errors = sum(diagnostic.severity == "error" for diagnostic in verdict.diagnostics)
        counts = f"{errors:,} error(s), {len(verdict.diagnostics) - errors:,} warning(s)"
        held_to = f", with the {verdict.profile} profile" if verdict.profile else ""
        lines = [f"{shown}:{diagnostic}" for diagnostic in verdict.diagnostics]
        lines += [f"{shown} {'passes' if verdict.ok else 'fails'}{held_to}: {counts}."]
        show("\n".join(lines + [f"SHA-256: {verdict.sha256}"] * bool(verdict.sha256)))
    return 0 if verdict.ok else 1


@click.command()
@click.argument("target", type=SOURCE)
@click.option("--mermaid", "as_mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@json_option
@project_option
def graph(target: str, as_mermaid: bool, as_json: bool, project: Project) -> None:
    """Draw a workflow's stages, branches, loops and gates, with the most calls that it can make."""
    from orchestrator.authoring.graph import graph_of
    from orchestrator.authoring.graph.mermaid import mermaid
    from orchestrator.authoring.graph.outline import outline
    from orchestrator.authoring.listing import path_of

    found, name = graph_of(project, path_of(project, target)), one_line(_printable(target))
    formula = found.most_calls.formula
    worst = f"Calls in the worst case: {formula}" if formula else "The source gives no bound on the calls."
    if as_json:
        drawings = {"outline": outline(name, found.steps), "mermaid": mermaid(name, found.steps)}
        emit_json({"most_calls": formula, **drawings})
    elif as_mermaid:
        show(f"{mermaid(name, found.steps)}\n    %% {worst}")
    else:
        show(f"{outline(name, found.steps)}\n{worst}")


COMMANDS = [list_workflows, info, new, check_file, graph]
