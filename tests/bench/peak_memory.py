"""Runs a command, and writes the most memory that its process ever held to a file: FILE COMMAND...

The kernel's figure misses no peak, but begins at the size of the parent, so the harness can't ask for it itself.
"""

import resource
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    code = subprocess.call(sys.argv[2:])
    unit = 1 if sys.platform == "darwin" else 1024
    Path(sys.argv[1]).write_text(str(unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
    sys.exit(code)
