"""`make soak`. A failed soak leaves its folder behind, to be looked at."""

import argparse
import shutil
import sys
import tempfile
from contextlib import closing
from functools import partial

from tests.soak.trial import soak
from tests.support.sandbox import Sandbox

parser = argparse.ArgumentParser(prog="python -m tests.soak")
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--minutes", type=float, required=True)
given = parser.parse_args()

folder = tempfile.mkdtemp(prefix="fanfold-soak-")
print(f"Seed {given.seed}, in {folder}")
with closing(Sandbox(folder)) as sandbox:
    figures, levels, problems = soak(sandbox, given.seed, given.minutes * 60, say=partial(print, flush=True))
print("\n".join(f"{name:<42}{value:>10,}" for name, value in figures.items()))
print(f"{'':<32}{'earlier':>10}{'at the end':>12}{'peak':>10}")
for level in levels:
    print(f"{level.name:<32}{level.earlier:>10,.1f}{level.final:>12,.1f}{level.peak:>10,.1f}")
problems += [f"{level.name} rose." for level in levels if level.rose]
if problems:
    sys.exit("\n".join(problems))
shutil.rmtree(folder)
print("Every run ended as it should, no recorded answer was asked for again, and everything stayed level.")
