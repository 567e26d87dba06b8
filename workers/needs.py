"""What a call needs from the machine that executes it: keys, and programs on its PATH."""

import os
import shlex
import shutil
from contextlib import suppress

from evidence.work import PROGRAMS, McpServer, Model
from workers.agents.models import key_variable

_EXECUTABLES = {"claude-code": "claude"}


def lack_of(needy: Model | McpServer) -> str | None:
    """What this process lacks, with the remedy."""
    if isinstance(needy, Model):
        name, variable, program = f"the model {needy.name or needy.api}", key_variable(needy), _program_of(needy)
    else:
        name, variable, program = f"the MCP server {needy.name}", needy.api_key_env, next(iter(needy.command), None)
    if variable and not os.environ.get(variable, "").strip():
        return f"${variable} is not set, and {name} needs it. Set it, and start the worker again."
    # A relative path is looked up in the call's own folder, which every worker shares.
    if program and (os.sep not in program or program.startswith(os.sep)) and not shutil.which(program):
        return f"The program {program} is not installed, and {name} needs it. Install it, or put it on PATH."
    return None


def _program_of(model: Model) -> str | None:
    if model.api not in PROGRAMS:
        return None
    if model.command:
        return model.command[0]
    if model.api != "command":
        return _EXECUTABLES.get(model.api, model.api)
    with suppress(ValueError, IndexError):
        return shlex.split(model.name)[0]
    return None
