"""`fanfold doctor`'s question to the workers. It is asked and answered through the shared folder, to test that too."""

from pathlib import Path

from msgspec import Struct

from evidence.project import Project
from evidence.work import McpServer, Model

HINT = "probe:"  # on a worker's channel, before a probe's name


class Probe(Struct):
    models: dict[str, Model]
    servers: dict[str, McpServer]


class ProbeAnswer(Struct):
    at: float  # by the worker's clock
    user_id: int
    free_bytes: int
    lacks: dict[str, str]  # by "model NAME" or "mcp NAME"


def probe_folder(project: Project, name: str) -> Path:
    return project.home / "fleet" / "probes" / name
