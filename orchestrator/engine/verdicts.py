"""What the checker says of a workflow's source."""

from dataclasses import dataclass
from typing import Literal

Profile = Literal["standard", "orchestration-only", "dataflow"]


@dataclass(frozen=True, order=True)
class Diagnostic:
    """Lines and columns count from 1, in characters. The end is just past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int
    code: str
    severity: Literal["error", "warning"]
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.line}:{self.column}: {self.severity} [{self.code}] {self.message} {self.remedy}"


@dataclass(frozen=True)
class Verdict:
    ok: bool  # there may still be warnings
    sha256: str | None  # None for a file that wasn't read whole
    profile: Profile | None
    diagnostics: tuple[Diagnostic, ...]

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        """Fit for a prompt that asks for a correction."""
        return "\n".join(map(str, self.diagnostics)) or "The checker found nothing."
