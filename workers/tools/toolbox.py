"""Which tools a call gets."""

import asyncio
import importlib
from functools import cache

from evidence.work import AgentWork, Tools
from workers.context import Context
from workers.tools.ask import ASK_OPERATOR
from workers.tools.tool import Tool


async def tools_for(work: AgentWork, context: Context) -> list[Tool]:
    asking = [ASK_OPERATOR] if work.ask else []
    if work.tools == "none" and not work.mcp:
        return asking
    from workers.tools.paging import read_output

    tools = [*_own(work.tools), *asking]
    if work.mcp:
        # The SDK takes about a second to import.
        mcp_tools = await asyncio.to_thread(importlib.import_module, "workers.tools.mcp_tools")
        tools += await mcp_tools.tools_of(work.mcp, context)
    return [*tools, read_output] if work.mcp or work.tools == "all" else tools


@cache
def _own(level: Tools) -> tuple[Tool, ...]:
    from workers.tools.editing import edit_file, write_file
    from workers.tools.reading import list_files, read_file, search_files
    from workers.tools.shell import shell

    read = (read_file, list_files, search_files)
    write = (*read, write_file, edit_file)
    return {"none": (), "read": read, "write": write, "all": (*write, shell)}[level]
