"""What a program may have: keys, paths and settings."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from evidence.work import AgentWork, Effort, Model
from workers.context import Context, Failed

# The evidence, and what directs later calls.
READ_ONLY = (".fanfold", "fanfold.toml", ".git", ".agents")
_ENV_SAMPLES = (".example", ".sample", ".template")

# Logins of the coding agents that aren't named like other keys.
_TOKENS = ("ANTHROPIC_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_ACCESS_TOKEN", "COPILOT_GITHUB_TOKEN")


def may_write(work: AgentWork) -> bool:
    return work.tools in ("write", "all")


def environment_without_logins(context: Context) -> dict[str, str]:
    return {name: text for name, text in context.environment().items() if name not in _TOKENS}


def named_key(model: Model) -> str | None:
    if model.api_key_env is None:
        return None
    if key := os.environ.get(model.api_key_env, "").strip():
        return key
    raise Failed(
        "model-unavailable",
        f"The {model.api} back end needs a key in ${model.api_key_env}. Set that variable where its calls execute.",
    )


def own_keys(variables: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in variables if os.environ.get(name)}


def secret_paths(context: Context) -> list[Path]:
    """Those that exist, with their links resolved."""
    found = [context.root / ".fanfold" / "secrets"]
    for folder in {context.root, context.folder}:
        found += [folder / ".env", folder / ".envrc", *folder.glob(".env.*")]
    files = (path for path in found[1:] if path.is_file() and not path.name.endswith(_ENV_SAMPLES))
    return sorted({path.resolve() for path in (found[0], *files) if path.exists()})


def unsupported(work: AgentWork, efforts: Collection[Effort]) -> str | None:
    """What no program can do, and an effort that this one lacks."""
    back_end = f"The {work.model.api} back end"
    if work.mcp:
        return f"{back_end} can't be given MCP servers. Leave out mcp=, or use a model's API for this call."
    if work.effort and work.effort not in efforts:
        remedy = f"Give one of {', '.join(efforts)}." if efforts else "Leave it out."
        return f"{back_end} can't honour effort={work.effort!r}. {remedy}"
    return None
