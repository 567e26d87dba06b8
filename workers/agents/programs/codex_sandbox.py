"""What Codex's sandbox lets its commands reach. Everything here blocks."""

import re
import subprocess
import tempfile
from pathlib import Path

from evidence.work import AgentWork
from workers.agents.models import argv_of
from workers.agents.programs import access
from workers.agents.programs.errors import how_it_ended
from workers.context import Context, Failed
from workers.tools.processes import Ended, not_started

# On Linux, a command's parent in the sandbox is Codex's own binary, whichever wrappers started it.
_TRIAL = ("sandbox", "--permission-profile", "fanfold", "--", "/bin/sh", "-c", "readlink /proc/$PPID/exe; true")
_READ_ALL = ("--config", 'permissions.fanfold.filesystem={":root" = "read"}')
_TRIAL_SECONDS = 120

_own_files: dict[tuple[str, ...], list[Path]] = {}


def filesystem(work: AgentWork, context: Context, options: list[str]) -> dict[str, str]:
    """The rule with the longest path wins. One for a missing path would put a placeholder there."""
    if work.tools == "none":
        return {":minimal": "read"}
    if (codex := argv_of(work.model)) not in _own_files:
        _own_files[codex] = _try_out([*codex, *options, *_READ_ALL], context)
    root, folder = context.root.resolve(), context.folder.resolve()
    if work.tools == "all":  # compilers and their caches may be anywhere
        rules = {":root": "read", str(Path(tempfile.gettempdir()).resolve()): "write", str(root): "read"}
        rules |= {str(path): "write" for path in (folder, access.workspace_path(context)) if path}
        readable = access.read_only_paths(context)
    else:
        rules, readable = {":minimal": "read"}, [folder, root / ".git", *_own_files[codex]]
    rules |= {str(path): "read" for path in readable if path.exists()}
    # It would take a denied path with one of these in it for a glob, which doesn't match itself.
    return rules | {re.sub(r"[][{}*\\]", "?", str(path)): "deny" for path in access.secret_paths(work, context)}


def _try_out(codex: list[str], context: Context) -> list[Path]:
    """Gives the files that its commands need. Where the sandbox can't start, Codex would answer without them."""
    with tempfile.TemporaryDirectory(prefix="fanfold-") as home:
        try:
            ran = subprocess.run(
                [*codex, *_TRIAL],
                cwd=context.folder,
                env=access.environment_without_logins(context) | {"CODEX_HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TRIAL_SECONDS,
            )
        except OSError as error:
            raise not_started(codex[0], error, context) from None
        except subprocess.TimeoutExpired:
            raise Failed("model-unavailable", f"Codex's sandbox didn't start in {_TRIAL_SECONDS} s.") from None
    if ran.returncode:
        ending = how_it_ended(Ended(ran.returncode, "", ran.stderr), context)
        remedy = f"Check that `codex sandbox true` works on {context.worker}. On Linux it needs user namespaces."
        raise Failed("model-unavailable", f"Codex's sandbox doesn't start: it {ending} {remedy}")
    binaries = [Path(line) for line in ran.stdout.splitlines() if line.startswith("/")]
    return [*binaries, *(binary.parent.parent / "codex-path" for binary in binaries)]
