"""What a program may have: keys, paths and settings."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from evidence.work import AgentWork, Effort, Model
from workers.agents.models import missing_key
from workers.context import Context, Failed
from workers.tools.places import SHARED_WITH_AGENTS, fold, instructions, is_private, own_workspace

SERVER_KEY = "FANFOLD_SERVER_API_KEY"  # for the server at a model's base_url

_READ_ONLY = (".fanfold", "fanfold.toml", ".git")
_NOT_SEARCHED = (".fanfold", ".git", "node_modules", "site-packages")

# Logins of the coding agents that aren't named like other keys.
_TOKENS = ("ANTHROPIC_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_ACCESS_TOKEN", "COPILOT_GITHUB_TOKEN")


def may_write(work: AgentWork) -> bool:
    return work.tools in ("write", "all")


def environment_without_logins(context: Context) -> dict[str, str]:
    return {name: text for name, text in context.environment().items() if name not in _TOKENS}


def named_key(model: Model) -> str | None:
    if message := missing_key(model):
        raise Failed("model-unavailable", message)
    return model.api_key_env and os.environ[model.api_key_env].strip()


def own_keys(variables: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in variables if os.environ.get(name)}


def secret_paths(work: AgentWork, context: Context) -> list[Path]:
    """Those that exist, with their links resolved, but for `.git`. Blocks."""
    if work.tools == "none":
        return []
    own = context.folder.resolve()
    home = (path.resolve() for path in (context.root / ".fanfold").iterdir() if path.name not in SHARED_WITH_AGENTS)
    found = {path for path in home if path.is_dir() and not own.is_relative_to(path)}
    for top in {context.root, context.folder}:
        for folder, below, names in os.walk(top):
            below[:] = (name for name in below if name not in _NOT_SEARCHED)
            private = (Path(folder, name) for name in names if name != ".git" and is_private(fold((name,))))
            found.update(path.resolve() for path in private if path.is_file())
    return sorted(found)


def read_only_paths(context: Context) -> list[Path]:
    """In the folder, whether or not they exist."""
    folder = context.folder.resolve()
    paths = (*(folder / name for name in _READ_ONLY), *sorted(instructions(context)))
    inside = (path for path in map(Path.resolve, paths) if path.is_relative_to(folder))
    return list(dict.fromkeys(inside))


def workspace_path(context: Context) -> Path | None:
    """If the call may write there, although it lies in `.fanfold`."""
    workspace = own_workspace(context)
    if workspace is None or context.folder != context.root:
        return None
    path = context.root.resolve() / workspace
    return path if path == path.resolve() else None


def unsupported(work: AgentWork, efforts: Collection[Effort]) -> str | None:
    """What no program can do, and an effort that this one lacks."""
    back_end = f"The {work.model.api} back end"
    if work.mcp:
        return f"{back_end} can't be given MCP servers. Leave out mcp=, or use a model's API for this call."
    if work.effort and work.effort not in efforts:
        remedy = f"Give one of {', '.join(efforts)}." if efforts else "Leave it out."
        return f"{back_end} can't honour effort={work.effort!r}. {remedy}"
    return None
