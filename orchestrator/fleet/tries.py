"""Starting the process that makes one try at a detached run."""

import os
import subprocess
import sys

from evidence.files import writing
from evidence.project import Project
from evidence.submissions import Reason, Submission


def died_unbegun(submission: Submission) -> Reason:
    return Reason("detach-failed", f"The run's process died before it began. See why in {submission.output}")


def start_try(
    project: Project, submission: Submission, number: int, broker: str | None, *, tethered: bool
) -> subprocess.Popen[bytes]:
    """A `tethered` one ends when its input closes, so it can't outlive the caller."""
    arguments = [str(project.root), submission.id, str(number), *["--tethered"] * tethered]
    with writing(submission.output), submission.output.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "orchestrator.launch.detached", *arguments],
            env={**os.environ, "FANFOLD_BROKER": broker} if broker else None,
            stdin=subprocess.PIPE if tethered else subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
