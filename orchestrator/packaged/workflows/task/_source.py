"""What the two planners share about the source that they generate."""

import hashlib
import re
import shlex
from pathlib import Path
from typing import Final, Literal

from pydantic import BaseModel

from orchestrator import Verdict, WorkflowError

PROFILE: Final = "orchestration-only"


class Review(BaseModel):
    findings: str
    verdict: Literal["accept", "revise"]


def source_in(answer: str) -> str:
    blocks = re.findall(r"^```(?:python|py)?[ \t]*\n(.*?)^```[ \t]*$", answer, re.DOTALL | re.MULTILINE)
    return str(blocks[-1] if blocks else answer).strip() + "\n"


def draft_name(source: str) -> str:
    """Each draft has a file of its own: check_source is always fresh, and a resume must get the same verdicts."""
    return f"draft-{_sha256(source)[:12]}.py"


def about(source: str, verdict: Verdict) -> Verdict:
    """Refuses a verdict on other bytes, as after the workspace was cleaned."""
    if verdict.sha256 != _sha256(source) and not any(found.code == "too-large" for found in verdict.diagnostics):
        raise WorkflowError("A draft in the workspace is missing, or has been changed. Resume with --fresh save.")
    return verdict


def delivered(path: Path, verdict: Verdict) -> dict[str, object]:
    command = f"fanfold run {shlex.quote(str(path))} --expect-sha256 {verdict.sha256}"
    return {"path": path, "sha256": verdict.sha256, "command": command}


def _sha256(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()
