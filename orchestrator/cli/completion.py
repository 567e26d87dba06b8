"""Shell completion of workflows' names and runs' ids."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from evidence.errors import FanfoldError
from evidence.project import Project
from orchestrator.authoring import catalog

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class _Completed(click.types.StringParamType):
    def __init__(self, words: Callable[[Project], list[str]], *, or_a_file: bool = False) -> None:
        self._words = words
        self._or_a_file = or_a_file

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        words = []
        with suppress(FanfoldError, OSError):  # a prompt is no place for an error
            project = ctx.params.get("project")
            project = project if isinstance(project, Project) else Project.find(ctx.find_root().params.get("project"))
            words = [CompletionItem(word) for word in self._words(project) if word.startswith(incomplete)]
        return words or ([CompletionItem(incomplete, type="file")] if self._or_a_file else [])


SOURCE = _Completed(catalog.names, or_a_file=True)
RUN = _Completed(lambda project: ["last", *(run.id for run in reversed(project.runs()))])

_BY_METAVAR = {"RUN": RUN, "[RUN]": RUN, "[TARGET]": SOURCE}


def add_completion(group: click.Group) -> None:
    """Whatever a command's help calls RUN or TARGET completes as one."""
    for command in group.commands.values():
        for parameter in command.params:
            parameter.type = _BY_METAVAR.get((parameter.metavar or "").partition(" ")[0], parameter.type)
