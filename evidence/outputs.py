"""The files in a run's folder that are for people."""

from evidence.documents import Result
from evidence.files import write_whole
from evidence.presentation import result_text
from evidence.run_folder import RunFolder


def write_result_copy(run: RunFolder, result: Result) -> None:
    if result.result is not None:
        text = result_text(result.result)
        document = text if isinstance(result.result, str) else f"```json\n{text}\n```\n"
        write_whole(run.outputs / "workflow-result.md", document.encode())


def write_readme(run: RunFolder) -> None:
    first = run.first
    lines = [f"# Run {first.id}", "", f"How it stands: `fanfold status {run.id}`", ""]
    for member in run.lineage():
        paths = [member.outputs / "workflow-result.md", member.result_path, member.launch_path, member.journal]
        paths += [member.requests, member.replay, member.workers, member.runtime / "source"]
        lines += [f"## {'Resume' if member.launch.attempt else 'First run'} {member.id}", ""]
        lines += [f"- [{path.name}]({path.relative_to(first.path)})" for path in paths if path.exists()]
        lines.append("")
    write_whole(first.path / "README.md", "\n".join(lines).encode())
