"""A worker's answer to `fanfold doctor`."""

import os
import shutil
import time

from evidence.documents import read_document, write_document
from evidence.probes import Probe, ProbeAnswer, probe_folder
from evidence.project import Project
from workers.needs import lack_of


def lacks_for(probe: Probe) -> dict[str, str]:
    found = {f"model {name}": lack_of(model) for name, model in probe.models.items()}
    found |= {f"mcp {name}": lack_of(server) for name, server in probe.servers.items()}
    return {name: lack for name, lack in found.items() if lack}


def answer_probe(project: Project, name: str, worker: str) -> None:
    """`name` comes from the broker, and may be anything."""
    if name.isalnum():
        folder = probe_folder(project, name)
        lacks = lacks_for(read_document(folder / "probe.json", Probe))
        answer = ProbeAnswer(time.time(), os.getuid(), shutil.disk_usage(folder).free, lacks)
        write_document(folder / f"{worker}.json", answer)
