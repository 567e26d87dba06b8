"""`fanfold map` is this workflow. Its input is the job, so a resume restores that like any other input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from evidence.errors import Refused
from evidence.items import ItemList
from evidence.schemas import check_schema
from orchestrator.engine import checks
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.run import Run
from orchestrator.engine.values import Verbatim
from orchestrator.engine.workflow import workflow
from orchestrator.launch.found import Found
from orchestrator.launch.templates import Template
from orchestrator.launch.text_files import read_text

MAP_TARGET = "fanfold:map"  # no catalog name has a colon, so no workflow can take its place


class MapJob(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    template: str
    choice: Sequence[str] | None = None
    schema: dict[str, Any] | None = None


@workflow(description="Put each item through one prompt")
async def map_items(run: Run, text: str) -> list[Any]:
    job = msgspec.json.decode(text, type=MapJob)
    template = Template(job.template, run._session.items.stored, run._session.root)

    async def answer(item: Any) -> Any:
        value = await run.agent(template.fill(item), label="map", choice=job.choice, output=job.schema)
        return Verbatim(value) if isinstance(value, dict) else value

    return await run.pipeline(run.items(), answer, title="map")


def map_input(template: str, choice: Sequence[str] | None, schema: Path | None) -> str:
    if choice is not None and schema is not None:
        raise Refused("bad-option", "Give only one of --choice and --schema.")
    try:
        job = MapJob(checks.text("The template", template), None if choice is None else checks.choices(choice))
    except WorkflowError as error:
        raise Refused(
            "bad-option", f"{error} For example: fanfold map 'Classify: {{body}}' --choice bug,question"
        ) from None
    if schema is not None:
        try:
            job.schema = msgspec.json.decode(read_text(schema), type=dict[str, Any])
            check_schema(job.schema)
        except (ValueError, RecursionError) as error:
            raise Refused("bad-option", f"{schema} is not a JSON Schema: {error}. Correct it.") from None
    return msgspec.json.encode(job).decode()


def check_map(text: str | None, items: ItemList, found: Found, root: Path) -> None:
    if not items.values:
        raise Refused("no-items", "map needs items. Give --items FILE or --glob PATTERN.")
    try:
        job = msgspec.json.decode(text or "", type=MapJob)
    except ValueError:
        raise Refused(
            "bad-input", "A map takes no input. For a new template: fanfold map TEMPLATE --resume RUN"
        ) from None
    Template(job.template, items, root).check(found.where)
