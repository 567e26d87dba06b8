import asyncio
from orchestrator import *

@workflow
async def flow(run):
    send = lambda text, label="send", **more: run.command(["sh", "effect.sh", text], label=label, **more)
    stamp = await run.agent(f"{run.now().isoformat()} {run.random()}", label="stamp")

    async def handle(item):
        kind = await run.agent(item, label="classify", choice=["bug", "idea"])
        return f"{kind}: {(await send(item)).stdout.strip()}"

    handled = await run.pipeline(run.items(), handle)
    nested = lambda: run.parallel([run.agent("left", label="side"), run.agent("right", label="side")])
    [sides] = await run.parallel([nested], keys=["only"])
    if (await run.command(["test", "-e", "ready"], label="check", idempotent=True)).exit_code:
        return {"ok": False}
    await send("report", label="report")
    return {"stamp": stamp, "handled": handled, "sides": sides}
