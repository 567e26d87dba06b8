"""Commands that act on a run."""

import click

from evidence.project import Project
from orchestrator.cli.reports import run_argument
from orchestrator.cli.terminal import project_option, show
from orchestrator.launch import controls


@click.command()
@run_argument
@project_option
def stop(name: str, project: Project) -> int:
    """Stop a run. Its answers so far are kept for a resume."""
    run, before, after = controls.stop(project, project.find_run(name))
    if after == "running":
        show(f"Run {run.id} was asked to stop, but its orchestrator doesn't answer. Is it suspended?")
        return 1
    if before == "interrupted":
        show(f"Run {run.id} was interrupted. Any of its calls still on workers are now cancelled.")
    elif before == "running":
        show(f"Run {run.id} is {after}. To go on: fanfold run --resume {run.id}")
    else:
        show(f"Run {run.id} had already ended: {before}.")
    return 0


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("call", required=False)
@click.option("--all", "every", is_flag=True, help="Every unconfirmed call of the lineage.")
@click.option("--retry", is_flag=True, help="It didn't do its work, or may do it again: run it at the next resume.")
@click.option("--answer", metavar="TEXT", help="It did its work: take TEXT as its answer, or as a command's output.")
@project_option
def reconcile(name: str, call: str | None, every: bool, retry: bool, answer: str | None, project: Project) -> None:
    """Decide about an unconfirmed call."""
    if every == (call is not None):
        raise click.UsageError("Name one call, or give --all.")
    if retry == (answer is not None):
        raise click.UsageError("Give one of --retry and --answer TEXT.")
    run = project.find_run(name)
    for decided in controls.reconcile(project, run, call, answer):
        show(f"{decided.name}: {'will run again' if retry else 'answered'}.")
    show(f"To go on: fanfold run --resume {run.id}")


COMMANDS = [stop, reconcile]
