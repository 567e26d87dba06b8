"""Nothing that a command started goes on after the command is cut off."""

import signal
import sys

import pytest

from tests.support.flows import RESUME
from tests.support.sandbox import until

# Four processes that ignore polite signals: itself, a child, a daemon, and a child with no environment.
TREE = """
    import os, signal, subprocess, sys, time

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if len(sys.argv) == 1:
        again = [sys.executable, "-S", "tree.py"]
        subprocess.Popen([*again, "child"])
        subprocess.Popen([*again, "bare"], env={})
        if os.fork() == 0:
            subprocess.Popen([*again, "daemon"], start_new_session=True)
            os._exit(0)
    with open("alive", "a") as file:
        file.write("x")
    time.sleep(600)
"""


def start_tree(fanfold, *options, prefix=(), more=""):
    fanfold.write("tree.py", TREE)
    fanfold.workflow(f'await run.command({[*prefix, sys.executable, "-S", "tree.py"]}, label="tree"{more})')
    running = fanfold.start("run", "flow.py", *options)
    until(lambda: fanfold.read("alive") == "xxxx")
    return running


@pytest.mark.parametrize("how", ["stop", "SIGTERM"])
def test_a_stop_ends_the_tree_and_leaves_the_call_unconfirmed(fanfold, cluster, how):
    running = start_tree(fanfold)
    fanfold("stop") if how == "stop" else running.signal(getattr(signal, how))
    assert "fanfold reconcile" in running.wait(130).err
    until(lambda: not fanfold.find("tree.py"))
    assert cluster.alive

    fanfold(*RESUME, code=1)
    assert fanfold.read("alive") == "xxxx"


@pytest.mark.parametrize(("idempotent", "cause"), [(False, "unconfirmed"), (True, "timeout")])
def test_a_timeout_ends_the_tree(fanfold, cluster, idempotent, cause):
    start_tree(fanfold, more=f", timeout=4, idempotent={idempotent}").wait(1)
    assert fanfold.result()["failure"]["cause"] == cause
    until(lambda: not fanfold.find("tree.py"))


def test_the_death_of_its_worker_ends_the_tree(fanfold, cluster):
    start_tree(fanfold)
    cluster.kill()
    until(lambda: not fanfold.find("tree.py"))


def test_a_command_that_clears_its_environment_dies_with_its_worker_too(fanfold):
    fanfold.workflow('await run.command(["env", "-i", "/bin/sh", "-c", "echo > alive; sleep 600; :"], label="bare")')
    running = fanfold.start("run", "flow.py")
    until(lambda: fanfold.read("alive"))
    running.kill()
    until(lambda: not fanfold.processes(), 30)


def test_a_background_child_neither_holds_its_call_nor_outlives_it(fanfold, cluster):
    fanfold.workflow('return (await run.command(["sh", "-c", "sleep 601 & echo done"], label="shell")).stdout')
    assert fanfold("run", "flow.py").out == "done\n"
    until(lambda: not fanfold.find("sleep 601"))
