"""`make chaos`. A failed run leaves its folder behind, to be looked at."""

import argparse
import shutil
import tempfile
from contextlib import closing
from functools import partial

from tests.chaos.trial import trial
from tests.support.sandbox import Sandbox

parser = argparse.ArgumentParser(prog="python -m tests.chaos")
for name in ("--seed", "--calls", "--faults"):
    parser.add_argument(name, type=int, required=True)
given = parser.parse_args()

folder = tempfile.mkdtemp(prefix="fanfold-chaos-")
print(f"Seed {given.seed}, in {folder}")
with closing(Sandbox(folder)) as sandbox:
    figures = trial(sandbox, given.seed, given.calls, given.faults, say=partial(print, flush=True))
shutil.rmtree(folder)
print("\n".join(f"{name:<42}{value:>8,}" for name, value in figures.items()))
print("No answer was lost, out of order or asked for again once recorded. No effect was repeated.")
