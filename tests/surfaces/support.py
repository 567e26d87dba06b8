"""`fanfold mcp`, behind the SDK's own client."""

import json
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters, stdio_client

from tests.support.sandbox import FANFOLD


@asynccontextmanager
async def connected(fanfold):
    program = StdioServerParameters(command=str(FANFOLD), args=["mcp"], env=fanfold.env, cwd=fanfold.root)
    with (fanfold.scratch / "mcp.err").open("a") as errors:
        async with Client(stdio_client(program, errlog=errors)) as client:

            async def call(tool, *, fails=False, **arguments):
                reply = await client.call_tool(tool, arguments)
                assert bool(reply.is_error) == fails, reply
                assert len(reply.content[0].text) < 40_000
                return json.loads(reply.content[0].text)

            call.client = client
            yield call
