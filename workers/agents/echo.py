"""A model that answers with its prompt, for rehearsal and benchmarks."""

import asyncio

from evidence.records import AgentWork
from workers.context import Context


async def echo(work: AgentWork, context: Context) -> str:
    """The model's name is its delay in seconds. A choice is the first that the prompt mentions, else the first."""
    if delay := float(work.model.name):
        await asyncio.sleep(delay)
    context.model = "echo"
    if not work.choice or work.prompt in work.choice:
        return work.prompt
    return next((choice for choice in work.choice if choice in work.prompt), work.choice[0])
