"""For a process that Fanfold starts. Its parent holds the other end of its input, and however the parent dies,
the system closes that end.
"""

import os
import signal
import threading


def terminate_when_input_ends() -> None:
    """Takes the input for itself, so that no other code and no child process reads from it."""
    lifeline = os.dup(0)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        while os.read(lifeline, 4096):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
