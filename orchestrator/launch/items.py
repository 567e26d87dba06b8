"""The items of a run."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Refused
from orchestrator.engine.values import to_json
from orchestrator.launch.text_files import read_text


def read_items(given: str | os.PathLike[str] | Iterable[Any]) -> list[Any]:
    if isinstance(given, str | os.PathLike):
        # Not splitlines(), which also splits at form feeds and at Unicode's separators.
        lines = [line for line in re.split(r"\r\n|\r|\n", read_text(Path(given))) if line.strip()]
        if not lines:
            raise Refused("no-items", f"{given} has no items. Put one on each line.")
        return lines
    try:
        return msgspec.json.decode(to_json(list(given)), type=list[Any])
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("bad-items", f"Items are stored with the run, so they must be JSON values. {error}") from None
