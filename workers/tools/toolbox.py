"""Which tools a call gets."""

from evidence.records import AgentWork
from workers.context import Context, Failed
from workers.tools.tool import Tool


async def tools_for(work: AgentWork, context: Context) -> list[Tool]:
    if work.tools != "none" or work.mcp:
        raise Failed("tool-unavailable", "This worker has no tools.")
    return []
