"""What each tool does. They block, and raise FanfoldError."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import msgspec

from evidence.errors import Refused
from evidence.project import Project
from orchestrator.authoring import checker, listing
from orchestrator.launch import continuing, controls
from orchestrator.launch.starting import start
from orchestrator.mcp import arguments
from orchestrator.mcp.replies import result_reply, status_reply

Reply = dict[str, Any]


def _list(project: Project, given: arguments.List) -> Reply:
    return {"workflows": list(map(asdict, listing.entries(project, given.query))), "whole": "fanfold list --json"}


def _check(project: Project, given: arguments.Check) -> Reply:
    path = listing.path_of(project, given.target)
    return {"path": path, **asdict(checker.check(path, given.profile)), "whole": "fanfold check FILE --json"}


def _run(project: Project, given: arguments.Run) -> Reply:
    if given.items == "-":
        raise Refused("bad-option", "There is no standard input here. Give the items as a list, or a file's path.")
    options = given.model_dump(exclude={"target", "wait"}, exclude_defaults=True)
    if given.input_json is not None:
        options["input_json"] = msgspec.json.encode(given.input_json).decode()
    return _started(project, given.target, options, given.wait)


def _status(project: Project, given: arguments.Status) -> Reply:
    return status_reply(project, project.find_run(given.run))


def _result(project: Project, given: arguments.Result) -> Reply:
    return result_reply(project, project.find_run(given.run), given.wait, given.offset)


def _stop(project: Project, given: arguments.Stop) -> Reply:
    run, before, after = controls.stop(project, project.find_run(given.run))
    if after == "running":
        raise Refused("not-stopped", f"Run {run.id} was asked to stop, but its orchestrator doesn't answer.")
    return {"run_id": run.id, "was": before, "now": after}


def _continue(project: Project, given: arguments.Continue) -> Reply:
    run = project.find_run(given.run)
    newest, found, live = continuing.pending(project, run)
    chosen = [(continuing.pick(run, found, name), text) for name, text in given.answers.items()]
    if chosen and not live:
        answers = {question.id: text for question, text in chosen}
        return _started(project, None, {"resume": newest.id, "answers": answers}, given.wait)
    for question, text in chosen:
        continuing.answer_live(newest, question, text)
    return status_reply(project, newest)


def _fusion(project: Project, given: arguments.Fusion) -> Reply:
    budget = set(arguments.Budgeted.model_fields)
    options = given.model_dump(include=budget, exclude_none=True)
    return _started(
        project, "fusion", {**options, "input_json": given.model_dump_json(exclude={*budget, "wait"})}, given.wait
    )


def _started(project: Project, target: str | None, options: dict[str, Any], wait: float) -> Reply:
    return result_reply(project, project.find_run(start(project, target, options)), wait)


TOOLS: dict[str, tuple[type[arguments.Arguments], Callable[[Project, Any], Reply]]] = {
    "list": (arguments.List, _list),
    "check": (arguments.Check, _check),
    "run": (arguments.Run, _run),
    "status": (arguments.Status, _status),
    "result": (arguments.Result, _result),
    "stop": (arguments.Stop, _stop),
    "continue": (arguments.Continue, _continue),
    "fusion": (arguments.Fusion, _fusion),
}
READ_ONLY = ("list", "check", "status", "result")
