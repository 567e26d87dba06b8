"""A worker that Fanfold starts: `PROJECT SLOTS PROCESS_SLOTS`, with the broker's URL as the first line of its input."""

import sys
from pathlib import Path

from evidence.project import Project
from workers.cluster.process import WorkerProcess
from workers.lifeline import terminate_when_input_ends

if __name__ == "__main__":
    url = sys.stdin.readline().strip()
    terminate_when_input_ends()
    WorkerProcess(Project(Path(sys.argv[1])), url, int(sys.argv[2]), int(sys.argv[3])).run()
