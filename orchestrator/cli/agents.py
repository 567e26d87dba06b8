"""Commands for other agents that use Fanfold."""

import click

from evidence.project import Project
from orchestrator.authoring import skills as packaged
from orchestrator.cli.terminal import emit_json, json_option, project_option, show


@click.command()
@project_option
def mcp(project: Project) -> None:
    """Serve this project's workflows and runs as MCP tools, over stdio."""
    from orchestrator.mcp.server import serve

    serve(project)


@click.command()
@click.argument("action", type=click.Choice(["sync", "status", "remove"]), default="status")
@click.option("--host", type=click.Choice([*packaged.HOSTS, "claude-code", "all"]), default="all", show_default=True)
@click.option("--scope", type=click.Choice(["user", "project"]), default="user", show_default=True)
@json_option
@project_option
def skills(action: str, host: str, scope: str, as_json: bool, project: Project) -> int:
    """Install skills that teach Claude Code, Codex and Pi to write, run and recover workflows."""
    hosts = list(packaged.HOSTS) if host == "all" else [host.removesuffix("-code")]
    found = []
    for skill in packaged.skills(hosts, project.root if scope == "project" else None):
        if action != "status":
            (skill.sync if action == "sync" else skill.remove)()
        found.append({"host": skill.host, "path": str(skill.path), "state": skill.state()})
    foreign = any(entry["state"] == "not ours" for entry in found)
    if as_json:
        emit_json(found)
    else:
        lines = [f"{entry['host']:<7} {entry['state']:<9} {entry['path']}" for entry in found]
        note = ["What is not ours was made or changed by someone else, and is left alone. Move it away to get ours."]
        show("\n".join(lines + note * foreign))
    return int(foreign and action == "sync")


COMMANDS = [mcp, skills]
