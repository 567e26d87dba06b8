"""The guarantees of replay and recovery, checked on the real code in a simulated world.

PROOF_EFFORT=20 tries twenty times as many cases.
"""

import os

EFFORT = int(os.environ.get("PROOF_EFFORT", "1"))
