"""Patterns from a model or a repository. Python's own `re` can't be interrupted, and would freeze the worker."""

import math
import re
from itertools import groupby
from typing import Any

import regex  # type: ignore[import-untyped]
from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern
from wcmatch import glob

from workers.tools.tool import ToolError

_MATCH_SECONDS = 2.0
_LONGEST = 2000
_MOST_REPEATS = 100_000


class Pattern:
    def __init__(self, source: str, flags: int = 0) -> None:
        try:
            self._compiled = regex.compile(source, flags)
        except (regex.error, RecursionError, ValueError) as error:
            raise ToolError(f"That is not a valid pattern: {error}.") from None

    def find(self, text: str, start: int = 0) -> int | None:
        """Where its first match begins."""
        try:
            match: Any = self._compiled.search(text, start, concurrent=True, timeout=_MATCH_SECONDS)
        except (TimeoutError, MemoryError):
            raise ToolError("The pattern takes too long to match. Give a simpler one.") from None
        return match.start() if match else None


def expression(source: str, *, ignore_case: bool) -> Pattern:
    # Compiling writes counted repeats out, and nested ones multiply.
    counts = (int(count) or 1 for count in re.findall(r"\{(\d+)", source))
    if len(source) > _LONGEST or math.prod(counts) > _MOST_REPEATS:
        raise ToolError("The pattern is too large. Give a simpler one.")
    return Pattern(source, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))


def wildcard(source: str) -> Pattern:
    """With no slash in it, it matches a file's name in any folder."""
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    try:
        sources, _ = glob.translate(source[:_LONGEST].removeprefix("./"), flags=flags, limit=100)
    except Exception as error:  # it has no public error for too many alternatives
        raise ToolError(f"That is not a valid glob: {error}.") from None
    return Pattern("|".join(sources))


class IgnoreFile:
    def __init__(self, text: str) -> None:
        rules = [rule for rule in map(_rule, text.splitlines()) if rule]
        runs = groupby(reversed(rules), key=lambda rule: rule[1])
        self._last_first = [(Pattern("|".join(source for source, _ in run)), ignores) for ignores, run in runs]

    def ignores(self, path: str) -> bool | None:
        """None if it has no rule for the path. A folder's path ends in a slash."""
        return next((ignores for pattern, ignores in self._last_first if pattern.find(path) is not None), None)


def _rule(line: str) -> tuple[str, bool] | None:
    try:
        source, ignores = GitIgnoreBasicPattern.pattern_to_regex(line)
        re.compile(source or "")
    except (ValueError, re.error):
        return None  # as git does
    return (source, bool(ignores)) if source else None
