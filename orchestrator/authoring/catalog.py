"""From a target to a file: a path, or a name in the project, the user's folder or the package."""

import difflib
import os
import re
from pathlib import Path

from evidence.errors import Refused
from evidence.project import Project

_PACKAGED = Path(__file__).parents[1] / "packaged" / "workflows"
_NAME = re.compile(r"\w[\w-]*(/\w[\w-]*)*")


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "fanfold"


def is_path(target: str) -> bool:
    return target.endswith(".py") or not _NAME.fullmatch(target)


def find(project: Project, target: str, relative_to: Path) -> Path:
    if is_path(target):
        path = relative_to / Path(target).expanduser()
        if not path.is_file():
            raise Refused("unknown-target", f"There is no workflow file at {path}. Check the path.")
        return path.resolve()
    folders = [project.home / "workflows", user_folder() / "workflows", _PACKAGED]
    for folder in folders:
        for spelling in (target, target.replace("-", "_")):
            if (folder / f"{spelling}.py").is_file():
                return folder / f"{spelling}.py"
    names = sorted({path.stem.replace("_", "-") for folder in folders for path in folder.glob("[!_]*.py")})
    here = [path.name for path in relative_to.glob(f"{target}.py")]
    close = here or difflib.get_close_matches(target, names, 1)
    advice = f"Did you mean {close[0]}?" if close else f"Give a .py path, or one of: {', '.join(names)}."
    raise Refused(
        "unknown-target", f"No workflow is named {target!r} in {folders[0]}, {folders[1]} or Fanfold. {advice}"
    )
