"""The files in a run's folder that are for people."""

import os
from pathlib import Path
from urllib.parse import quote

from evidence import artifacts
from evidence.documents import Result, write_document
from evidence.errors import Refused
from evidence.files import write_whole, writing
from evidence.presentation import result_text
from evidence.run_folder import RunFolder

_MARKDOWN = str.maketrans({sign: f"\\{sign}" for sign in "\\`*_[]<>&"} | {"\n": " ", "\r": " "})


def _result_copy(result: Result) -> bytes:
    text = result_text(result.result)
    return (text if isinstance(result.result, str) else f"```json\n{text}\n```\n").encode()


def write_result(run: RunFolder, result: Result) -> None:
    artifacts.make_durable(run, result.artifacts)
    write_document(run.result_path, result)


def write_result_copy(run: RunFolder, result: Result) -> None:
    if result.result is not None:
        write_whole(run.outputs / "workflow-result.md", _result_copy(result))


def check_result_copy(run: RunFolder, result: Result) -> None:
    """A missing copy is no matter: result.json is the authority."""
    path = run.outputs / "workflow-result.md"
    if path.is_file() and path.read_bytes() != _result_copy(result):
        raise Refused(
            "conflicting-result",
            f"{path} disagrees with {run.result_path}, so one of them was changed. If you edited the first, move it "
            f"elsewhere. Else check the evidence: fanfold verify {run.id}",
        )


def write_readme(run: RunFolder) -> None:
    first = run.first
    lines = [f"# Run {first.id}", "", f"How it stands: `fanfold status {run.id}`", ""]
    for member in run.lineage():
        paths = [*sorted(member.outputs.glob("[!.]*"), key=str), member.result_path, member.launch_path, member.journal]
        paths += [member.requests, member.replay, member.workers, member.runtime / "source"]
        kind = "Continuation" if member.launch.answers else "Resume" if member.launch.attempt else "First run"
        lines += [f"## {kind} {member.id}", ""]
        lines += [*(f"- {_link(path.name, path, first.path)}" for path in paths if path.exists()), ""]
    if children := run.children():
        lines += ["## Saved children", ""]
    for child in children:
        paths = [*sorted(child.outputs.glob("[!.]*")), child.result_path]
        links = ", ".join(_link(path.name, path, first.path) for path in paths if path.exists())
        title = f"{child.launch.key} ({child.launch.workflow}, in {child.launch.parent})"
        lines.append(f"- {_link(title, child.path, first.path)}: {links}")
    write_whole(first.path / "README.md", "\n".join(lines).encode(), synced=False)  # nothing rests on it


def link_back(workspace: Path, run: RunFolder) -> None:
    """It only appends, so a file of the user's that has this name loses nothing."""
    path = workspace / ".workflow-runs.md"
    with writing(path), path.open("a", encoding="utf-8") as file:
        file.write(f"- {_link(f'{run.id} ({run.launch.workflow})', run.path / 'README.md', workspace)}\n")


def _link(text: str, path: Path, beside: Path) -> str:
    inside = str(path).removeprefix(f"{beside}/")  # many times quicker than relpath, and a run may have thousands
    return f"[{text.translate(_MARKDOWN)}]({quote(os.path.relpath(path, beside) if inside == str(path) else inside)})"
