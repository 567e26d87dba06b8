"""One use of `run`, as a step."""

import ast
from collections.abc import Callable

from orchestrator.authoring.graph.steps import Action
from orchestrator.authoring.source.counts import NONE, ONE, UNBOUNDED, Count, Sizes
from orchestrator.authoring.source.program import Program, shortened
from orchestrator.authoring.source.run_api import CALLS
from orchestrator.authoring.source.scopes import keyword

CallsOfChild = Callable[[str], Count]


def action_of(program: Program, sizes: Sizes, call: ast.Call, calls_of_child: CallsOfChild) -> Action | None:
    def shown(name: str) -> str:
        node = program.argument(call, name)
        value = program.constant(node)
        if isinstance(value, str | list):
            return shortened(value if isinstance(value, str) else " / ".join(map(str, value)))
        return program.text_of(node, 40) if node else ""

    def with_notes(text: str, *options: str) -> str:
        notes = [f"{option}: {shown(option)}" for option in options if shown(option)]
        return f"{text} ({'; '.join(notes)})" if notes else text

    match name := program.run_calls[call]:
        case _ if name in CALLS:
            text = f"{name} {shown('label')}".strip()
            return Action("call", with_notes(text, "choice", "output", "tools", "role", "model"))
        case "fusion":
            members = keyword(call, "members")
            return Action(
                "call",
                with_notes("fusion", "members", "judge"),
                (sizes.length(members) + ONE) if members else UNBOUNDED,
            )
        case "await_operator":
            return Action("gate", with_notes("ask the operator", "options"), NONE)
        case "invoke_workflow":
            target, items = program.constant(program.argument(call, "target")), keyword(call, "items")
            calls = calls_of_child(target) if isinstance(target, str) else UNBOUNDED
            calls = calls.with_items(sizes.length(items) if items else NONE)
            return Action("child", f"workflow {shown('target')} (calls: {calls})", calls)
        case "worktree":
            return Action("note", f"worktree {shown('label')}", ONE if keyword(call, "setup") else NONE)
        case "check_source":
            return Action("note", with_notes("check the source", "profile"), NONE)
        case "phase":
            return Action("note", f"phase {shown('name')}", NONE)
    return None
