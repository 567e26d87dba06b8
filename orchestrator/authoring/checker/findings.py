"""What a rule reports. Codes are stable: add new ones, and rename none."""

import ast
from dataclasses import dataclass
from typing import Literal

from orchestrator.engine.verdicts import Diagnostic

Code = Literal[
    "unreadable",
    "too-large",
    "too-deep",
    "syntax-error",
    "no-workflow",
    "bad-declaration",
    "missing-await",
    "needless-await",
    "overlapping-calls",
    "captured-loop-variable",
    "missing-label",
    "duplicate-label",
    "unknown-method",
    "unknown-option",
    "bad-argument",
    "undeclared-phase",
    "duplicate-phase",
    "unused-phase",
    "phase-order",
    "unrecorded-clock",
    "unrecorded-randomness",
    "forbidden-import",
    "forbidden-syntax",
    "forbidden-name",
    "forbidden-call",
    "forbidden-method",
    "rebound-name",
    "shared-state",
    "unbounded-loop",
    "recursion",
    "opaque-value",
    "computed-label",
    "missing-keys",
    "stored-call",
]

WARNINGS: tuple[Code, ...] = ("unused-phase", "phase-order")


@dataclass(frozen=True)
class Finding:
    code: Code
    node: ast.AST
    message: str
    remedy: str

    def located(self, lines: list[str]) -> Diagnostic:
        line, offset = getattr(self.node, "lineno", 1), getattr(self.node, "col_offset", 0)
        end_line, end_offset = getattr(self.node, "end_lineno", line), getattr(self.node, "end_col_offset", 0)
        if isinstance(getattr(self.node, "body", None), list) and end_line > line:  # a block is known by its first line
            end_line, end_offset = line, len(lines[line - 1].rstrip().encode())
        start, end = _column(lines, line, offset), _column(lines, end_line, end_offset)
        severity: Literal["error", "warning"] = "warning" if self.code in WARNINGS else "error"
        return Diagnostic(line, start, end_line, end, self.code, severity, self.message, self.remedy)


def _column(lines: list[str], line: int, offset: int) -> int:
    """The tree counts UTF-8 bytes."""
    text = lines[min(line, len(lines)) - 1]
    return 1 + (offset if text.isascii() else len(text.encode()[:offset].decode(errors="ignore")))
