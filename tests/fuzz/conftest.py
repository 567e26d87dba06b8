"""Seeded property tests. The suite runs a few cases of each, and `make fuzz` runs as many as fit in its time."""

import itertools
import os
import signal
import time
from random import Random

import pytest

_FIRST_SEED = int(os.environ.get("FUZZ_SEED", 1))
_SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
_HUNG_AFTER = 20  # CPU seconds in one case, which takes a small part of one


def _hung(*_):
    pytest.fail(f"The case took over {_HUNG_AFTER} CPU seconds.")


@pytest.fixture
def fuzz(request):
    """`fuzz(case, quick=N)` calls `case(random)` N times in the suite. A failure names its seed."""

    def run(case, *, quick):
        ends = time.process_time() + _SECONDS
        for done in itertools.count():
            if time.process_time() > ends if _SECONDS else done == quick:
                break
            signal.setitimer(signal.ITIMER_PROF, _HUNG_AFTER)
            try:
                case(Random(_FIRST_SEED + done))
            except BaseException as error:
                error.add_note(f"To start at this case: FUZZ_SEED={_FIRST_SEED + done} pytest {request.node.nodeid}")
                raise
        print(f"{done:,} cases")

    before = signal.signal(signal.SIGPROF, _hung)
    yield run
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)
