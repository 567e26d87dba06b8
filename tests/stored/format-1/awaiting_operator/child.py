import asyncio
from orchestrator import *

@workflow
async def flow(run, text):
    return await run.agent(text, label="draft", model="echo")
