"""The root of Fanfold's errors, and those that every layer raises."""

from collections.abc import Iterable
from pathlib import Path


class FanfoldError(Exception):
    """Its message says what went wrong and what to do about it."""

    code = "evidence"  # for programs; a refusal has its own


class Refused(FanfoldError):
    """Bad input, found before any call was made. `code` is stable, for programs."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Damaged(Refused):
    """Evidence that is there but can't be trusted. Never to be taken for a missing record."""

    def __init__(self, path: Path, problem: str, line: int | None = None) -> None:
        self.finding = f"{path}:{line}: {problem}" if line else f"{path}: {problem}"
        super().__init__(
            "damaged-evidence",
            f"Damaged evidence at {self.finding}. Restore the file from a backup, or start a new run.",
        )


class Unwritable(FanfoldError):
    def __init__(self, path: Path, reason: OSError) -> None:
        super().__init__(f"Can't write evidence to {path}: {reason.strerror or reason}.")


class BrokerAway(FanfoldError):
    """The broker didn't answer. What it was asked may or may not have happened."""


class Displaced(FanfoldError):
    def __init__(self) -> None:
        super().__init__("Another orchestrator has taken over this workspace, so this one commits nothing more.")


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    """The remedy for a name that isn't known."""
    from difflib import get_close_matches

    close = get_close_matches(name, known, 1)
    return f"Did you mean {close[0]}?" if close else otherwise
