"""`run.command`: a program as a call."""

from typing import Any

from evidence.work import CommandWork
from workers.context import Context, Failed
from workers.tools.processes import NotStarted, run_program


async def run_command(work: CommandWork, context: Context) -> dict[str, Any]:
    await context.begin_effect()
    environment = context.environment()
    try:
        ended = await run_program(
            work.argv, context, environment=environment, stdin=work.stdin, transcribe=True, ends_call=True
        )
    except NotStarted as error:
        context.effect = False
        raise Failed("command-not-started", str(error)) from None
    return {"exit_code": ended.exit_code, "stdout": ended.stdout, "stderr": ended.stderr}
