"""A worker that Fanfold starts: `PROJECT SLOTS PROCESS_SLOTS [--standing]`. Its input's first line is the broker."""

import sys
from pathlib import Path

from evidence.project import Project
from workers.cluster.process import WorkerProcess
from workers.lifeline import terminate_when_input_ends

if __name__ == "__main__":
    url = sys.stdin.readline().strip()
    terminate_when_input_ends()
    private = "--standing" not in sys.argv[4:]
    WorkerProcess(Project(Path(sys.argv[1])), url, int(sys.argv[2]), int(sys.argv[3]), private=private).run()
