"""Personas: Markdown files that give a child a system prompt, and may name a model."""

import re
from pathlib import Path

from evidence.errors import Refused
from orchestrator.engine.spec import Persona
from orchestrator.launch.text_files import read_text

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


def read_persona(root: Path, name: str) -> Persona:
    """Its `model` is as written: a model's name, or a role's."""
    folders = [base / ".agents" / "agents" for base in (root, Path.home())]
    paths = [folder / f"{name}.md" for folder in folders] if re.fullmatch(r"\w[\w.-]*", name) else []
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        raise Refused("unknown-persona", f"There is no persona {name!r}. Write it as {folders[0]}/NAME.md.")
    text = re.sub(r"\r\n?", "\n", read_text(path))
    head = _FRONT_MATTER.match(text)
    prompt = text[head.end() if head else 0 :].strip()
    if not prompt:
        raise Refused("bad-persona", f"{path} has no text. Write the persona's system prompt in it.")
    return Persona(prompt, _model_in(head[1], path) if head else None)


def _model_in(front_matter: str, path: Path) -> str | None:
    import yaml

    try:
        fields = yaml.safe_load(front_matter)
    except yaml.YAMLError as error:
        raise Refused("bad-persona", f"The front matter of {path} is not valid YAML: {error}") from None
    model = fields.get("model") if isinstance(fields, dict) else None
    return None if model is None else str(model)
