"""The empty project in which one trial runs."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.sandbox import Sandbox

CHECKOUT = Path(__file__).parents[2]
SCRATCH = CHECKOUT / ".bench"  # the system's temporary folder may be in memory, where a sync costs nothing
PEERS_PYTHON = CHECKOUT / ".venv-peers" / "bin" / "python"

_ENVIRONMENT = {
    "PYTHONPATH": str(CHECKOUT),
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class Project(Sandbox):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.env.update(_ENVIRONMENT)
        self.write("fanfold.toml", "")  # or the checkout could be taken for the project
        self.before_closing = ExitStack()  # for what mustn't simply be killed


@contextmanager
def new_project() -> Iterator[Project]:
    SCRATCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        project = Project(folder)
        try:
            with project.before_closing:
                yield project
        finally:
            project.close()
