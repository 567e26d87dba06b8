"""Installed outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.flows import FAN_OUT, RUN
from tests.support.sandbox import Running

CHECKOUT = Path(__file__).parents[1]
UV = CHECKOUT / ".tools" / "bin" / "uv"


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_on_workers_beside_the_users_own_modules(fanfold, source):
    copy, venv = fanfold.scratch / "copy", fanfold.scratch / "venv"
    for name in ("orchestrator", "workers", "evidence"):
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, copy)
    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", cwd=copy)
        [package] = copy.glob("dist/*.whl")
    else:
        for step in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm t"):
            run("git", *step.split(), cwd=copy)
        package = f"git+file://{copy}"
    run(UV, "venv", "--quiet", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--quiet", "--python", venv, "--constraint", CHECKOUT / "requirements.lock", package)
    shutil.rmtree(copy)

    for name in ("workers.py", "evidence.py", "orchestrator.py", "celeryconfig.py"):
        fanfold.write(name, "raise SystemExit('the user\\'s own module was imported')")
    items = fanfold.items(50)
    fanfold.workflow(FAN_OUT)
    command = [venv / "bin" / "fanfold", *RUN, "--model", "echo", "--workers", "2"]
    assert Running(fanfold, command).wait(0).json == items
    assert "second" in Running(fanfold, [command[0], "run", "live-smoke", "--model", "echo"]).wait(0).json


def test_the_lock_file_names_no_host():
    lock = (CHECKOUT / "requirements.lock").read_text()
    assert "celery==" in lock
    assert "://" not in lock
