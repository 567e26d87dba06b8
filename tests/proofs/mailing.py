"""A small workflow with answers and effects, the person who sees it through, and what must hold at its end."""

from collections import Counter

from evidence.errors import Refused
from evidence.queries.unconfirmed import unconfirmed_calls
from evidence.queries.verify import verify
from orchestrator import workflow


@workflow
async def mailing(run):
    style = await run.agent("style", label="style")

    async def write_and_send(item):
        draft = await run.agent(f"draft {item}", label="draft")
        saved = await run.command(["do", f"save {item}"], label="save", idempotent=True)
        sent = await run.command(["do", f"send {item} ({draft})"], label="send")
        return [draft, saved.stdout, sent.stdout]

    letters = await run.pipeline(run.items(), write_and_send)
    report = await run.command(["do", f"send report ({style})"], label="report")
    return {"style": style, "letters": letters, "report": report.stdout}


def effects_by_recipient(world):
    return Counter(request.split()[1] for request in world.outside.effects.elements() if request.startswith("send"))


def assert_no_effect_twice(world):
    repeated = [recipient for recipient, times in effects_by_recipient(world).items() if times > 1]
    assert not repeated, f"an effect happened twice: {repeated}"


def reconcile_truthfully(world):
    """Looks at what really happened. Before a retry, makes sure that the first try can't still wake."""
    if not world.project.runs():
        return
    for call in unconfirmed_calls(world.project, world.project.find_run("last")):
        request = next((request for request in world.outside.effects if request in call.request), None)
        if request is None and world.broker:
            world.kill(world.broker.workers[call.worker][0])
            world.start_worker()
        try:
            world.reconcile(call.call, request and f"{request} #by hand")
        except Refused as refusal:  # its outcome came meanwhile, or an old run woke
            if refusal.code not in ("nothing-unconfirmed", "unknown-call", "workspace-held"):
                raise


def assert_true_ending(world, result, items):
    assert_no_effect_twice(world)
    assert result.status == "completed", result.error
    assert effects_by_recipient(world) == Counter([*items, "report"])
    style, letters, report = result.result.values()
    assert _question(style) == "style" and _question(report) == f"send report ({style})"
    for item, letter in zip(items, letters, strict=True):
        assert list(map(_question, letter)) == [f"draft {item}", f"save {item}", f"send {item} ({letter[0]})"]
    assert not verify(world.project.find_run("last")).problems
    asked = world.outside.asked.copy()
    assert world.run(mailing).result == result.result
    assert world.outside.asked == asked


def _question(answer):
    return answer.rpartition(" #")[0]
