"""`fanfold run`."""

import sys
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import click

from evidence.project import Project
from orchestrator.cli.item_options import item_options
from orchestrator.cli.terminal import EXIT_CODES, emit_json, json_option, project_option, reserve_output, show
from orchestrator.launch import launch

if TYPE_CHECKING:
    from orchestrator.engine.dry_run import Plan

_NAMES_SHOWN = 10


class TakesInput(click.Command):
    """What follows `--` is the input, even when no target comes before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        words = args[split + 1 :]
        rest = super().parse_args(ctx, args[:split])
        ctx.params["input"] = " ".join(words) if words else None
        if rest:
            advice = "Put --glob's pattern in quotes" if ctx.params["glob"] else "A workflow's input goes after `--`"
            ctx.fail(f"Unexpected {rest[0]!r}. {advice}.")
        return rest


@click.command(cls=TakesInput, context_settings={"allow_extra_args": True})
@click.argument("target", required=False, metavar="[TARGET] [-- INPUT]")
@item_options
@click.option("--input-json", metavar="JSON", help="The input of a workflow that types it with a pydantic model.")
@click.option("--expect-sha256", metavar="HEX", help="Run only a file with this digest, as `check` prints it.")
@click.option("--model", metavar="M", help="A name from [models], provider:name, echo, or echo:SECONDS.")
@click.option("--concurrency", type=int, metavar="N", help="Calls in flight at once. Default: 32.")
@click.option("--workers", type=int, metavar="N", help="Use a private Redis and N Celery workers.")
@click.option("--slots", type=int, metavar="N", help="Calls at once on each private worker. Default: 256 or more.")
@click.option("--broker", metavar="URL", help="Use the cluster on this Redis.")
@click.option("--embedded", is_flag=True, help="Execute calls in this process, even if a cluster is set.")
@click.option("--detach", is_flag=True, help="Print the run's id once it has begun, and leave it running.")
@click.option("--resume", metavar="RUN", help="Go on from this run, reusing its answers.")
@click.option("--dry-run", is_flag=True, help="Say what would be reused and what would run, and change nothing.")
@click.option("--fresh", multiple=True, metavar="LABEL[:KEY]", help="Run these calls again.")
@click.option("--keep", multiple=True, metavar="LABEL", help="Accept these calls' answers although something changed.")
@click.option("--run-name", metavar="NAME", help="Use the workspace .fanfold/workspaces/NAME.")
@click.option("--workspace-dir", metavar="PATH", help="Use this folder as the workspace.")
@click.option("--force", is_flag=True, help="Wait 4 s, not 20, for a silent owner on another host.")
@click.option(
    "--operator/--no-operator", default=None, help="Whether it may ask you. Default: on a terminal, or detached."
)
@click.option("--max-cost", type=float, metavar="USD", help="Never spend more, this run and its resumes together.")
@click.option("--max-tokens", type=int, metavar="N", help="Never use more tokens, in and out.")
@click.option("--max-agents", type=int, metavar="N", help="Never start more agents.")
@click.option("--max-runtime", type=float, metavar="SECONDS", help="Start nothing after running for this long.")
@click.option("--max-failures", type=int, metavar="N", help="Start nothing once this many calls have failed.")
@click.option("--soft-max-cost", type=float, metavar="USD", help="Start no agent once reported cost reaches this.")
@click.option("--soft-max-tokens", type=int, metavar="N", help="Start no agent once reported tokens reach this.")
@click.option("--timeout", type=float, metavar="SECONDS", help="For each call. Default: none.")
@click.option("--max-turns", type=int, metavar="N", help="For each agent. Default: 200.")
@click.option("--max-tool-calls", type=int, metavar="N", help="For each agent. Default: none.")
@click.option("--retries", type=int, metavar="N", help="Of a model request, after a provider's error. Default: 4.")
@json_option
@project_option
def run(target: str | None, dry_run: bool, detach: bool, as_json: bool, project: Project, **options: Any) -> int:
    """Run a workflow: a .py path, or a name."""
    if not dry_run:
        return (_detach if detach else conduct)(target, project, as_json, **options)
    reserve_output()
    _show_plan(launch(target, dry_run=True, project=project.root, **options), as_json)
    return 0


def conduct(target: str | None, project: Project, as_json: bool, **options: Any) -> int:
    from orchestrator.cli.asking import AskingWatcher

    reserve_output()
    with AskingWatcher(as_json=as_json, on_terminal=sys.stderr.isatty()) as watcher:
        return EXIT_CODES[launch(target, project=project.root, observer=watcher, **options).status]


def _detach(target: str | None, project: Project, as_json: bool, **options: Any) -> int:
    from orchestrator.cli.watching import Watcher
    from orchestrator.launch.detaching import detach

    reserve_output()
    with Watcher(as_json=as_json, on_terminal=False) as watcher:
        begun = detach(target, project=project.root, observer=watcher, **options)
        if not as_json:
            show(begun.id)
        model = f", model {begun.launch.model}" if begun.launch.model else ""
        watcher.started(
            begun,
            f"Run {begun.id}: {begun.launch.workflow}, detached, {begun.launch.place}{model}.\n"
            f"Watch: fanfold logs {begun.id} --follow    Wait: fanfold result {begun.id} --wait",
        )
    return 0


def _show_plan(plan: "Plan", as_json: bool) -> None:
    totals = {action: sum(call.action == action for call in plan.calls) for action in ("reuse", "run", "wait", "stop")}
    if as_json:
        ending = {"complete": plan.complete, "error": plan.error, "refusal": plan.refusal}
        emit_json({"event": "workflow_plan", **totals, **ending, "calls": plan.calls})
        return
    groups = defaultdict(list)
    for call in plan.calls:
        groups[call.action, call.label, call.reason].append(call.name)
    verbs = {"reuse": "Will reuse", "run": "Will run", "wait": "Will wait for", "stop": "Will stop at"}
    show(f"Dry run: {totals['reuse']:,} call(s) will be reused, and {totals['run']:,} will run. Nothing was changed.")
    for (action, label, reason), names in sorted(groups.items(), key=lambda group: list(verbs).index(group[0][0])):
        show(f"{verbs[action]} {len(names):,} of {label}: {reason}.")
        if action != "reuse" and names != [label]:
            more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            show(f"    {', '.join(names[:_NAMES_SHOWN])}{more}")
    if not plan.complete:
        show("It can't see further: what follows those calls depends on their answers, and more may run.")
    elif plan.error:
        show(f"The workflow then fails: {plan.error}")
    if plan.refusal:
        show(f"But as it stands, the resume will be refused. {plan.refusal}")


COMMANDS = [run]
