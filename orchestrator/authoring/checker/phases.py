"""If a workflow declares its phases, they are the ones that it enters."""

import ast
import difflib
from collections import Counter
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.program import Program


def find(program: Program) -> Iterator[Finding]:
    listed, declared = program.option("phases"), program.declared("phases", list)
    if listed is None or declared is None:
        return
    for name, count in Counter(declared).items():
        if count > 1:
            yield Finding("duplicate-phase", listed, f"The phase {name!r} is declared twice.", "Declare it once.")
    given = [program.argument(call, "name") for call, method in program.run_calls.items() if method == "phase"]
    entered = {node: name for node in given if node and isinstance(name := program.constant(node), str)}
    for node, name in entered.items():
        if name not in declared:
            close = difflib.get_close_matches(name.lower(), list(map(str, declared)), 1)
            remedy = f"Did you mean {close[0]!r}?" if close else "Add it to phases= on @workflow."
            yield Finding("undeclared-phase", node, f"The phase {name!r} is not declared.", remedy)
    if len(entered) == len(given) and not program.lends_run:
        yield from _stale(program, listed, list(dict.fromkeys(declared)), entered)


def _stale(program: Program, listed: ast.expr, declared: list[str], entered: dict[ast.expr, str]) -> Iterator[Finding]:
    for name in declared:
        if name not in entered.values():
            remedy = f"Call run.phase({name!r}), or take it out."
            yield Finding("unused-phase", listed, f"The phase {name!r} is never entered.", remedy)
    # Where a function is defined says nothing of when it runs.
    own = {name: None for node, name in entered.items() if program.function_around(node) is program.workflow}
    order = [name for name in own if name in declared]
    if order != sorted(order, key=declared.index):
        message = f"The phases are entered in another order: {', '.join(order)}."
        yield Finding("phase-order", listed, message, "Declare them in that order.")
