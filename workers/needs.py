"""What a call needs from the machine that executes it: keys, and programs on its PATH."""

import os
import shutil

from evidence.work import PROGRAMS, McpServer, Model
from workers.agents.models import argv_of, key_variable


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
    return next(iter(argv_of(model)), None) if model.api in PROGRAMS else None
