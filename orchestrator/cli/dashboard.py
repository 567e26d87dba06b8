"""`fanfold dashboard`."""

import sys

import click

from evidence.project import Project
from orchestrator.cli.terminal import project_option, show, tell


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, metavar="H", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="A name that browsers or Prometheus reach it by, such as a proxy's. May be repeated.",
)
@project_option
def dashboard(host: str, port: int, names: tuple[str, ...], project: Project) -> None:
    """Serve a page to watch, answer, stop and export runs, and /metrics for Prometheus, until Ctrl-C."""
    from orchestrator.web.guard import Guard, find_token
    from orchestrator.web.server import listen, serve

    token = find_token(project)
    with listen(host, port) as listener:
        guard = Guard(token.text, listener.getsockname()[0], [host, *names])
        url = guard.url(listener.getsockname()[1])

        def announce() -> None:
            show(f"The dashboard is at {url}\nIts token is in {token.source}")
            if sys.stdout.isatty():  # anywhere else, the output may be kept in a log
                show(f"Open it signed in: {token.link(url)}")
            if not guard.on_loopback:
                tell(
                    "Other machines can reach it, over plain HTTP. Keep it on a private network, or put TLS before it."
                )

        serve(project, guard, listener, announce)


COMMANDS = [dashboard]
