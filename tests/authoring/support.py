"""Sources to check, and shapes of scripted answers."""

import subprocess
import textwrap

from orchestrator.authoring.checker import check

LOOSE_HEAD = "import asyncio, datetime, functools, json, random, time, uuid\nfrom orchestrator import *"
STRICT_HEAD = "from orchestrator import Run, workflow"


def source(body, head=LOOSE_HEAD, decorator="@workflow", parameters="run: Run, text: str"):
    indented = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{textwrap.dedent(head)}\n\n{decorator}\nasync def flow({parameters}):\n{indented}\n".encode()


def codes(data, profile=None):
    return sorted({diagnostic.code for diagnostic in check(data, profile).diagnostics})


def review(verdict, findings="all is well"):
    return {"verdict": verdict, "findings": findings}


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def make_repository(folder):
    (folder / "app.py").write_text("first = 1\n")
    (folder / ".gitignore").write_text(".fanfold/\n")
    for step in ("init -q", "add .", "commit -qm first"):
        git(folder, *step.split())
    return folder
