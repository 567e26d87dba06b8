"""A function that outlives its turn of a loop sees only the last turn's variables."""

import ast
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.flow import Flow, Holder, next_holders, own_uses, stands_for_variable, stored_in
from orchestrator.authoring.source.program import Program, closure
from orchestrator.authoring.source.run_api import GROUPS
from orchestrator.authoring.source.scopes import Comprehension, Function, Variable


def find(program: Program) -> Iterator[Finding]:
    for function in program.functions:
        for loop in _loops_around(program, function):
            captured = _captured(program, function, loop)
            if captured and program.is_live(function) and _outlives(program, function, loop):
                for name in captured:
                    message = f"{name.id} is read after the loop has moved on, so every turn gets its last value."
                    remedy = f"Bind it with a default parameter, {name.id}={name.id}, or use run.pipeline."
                    yield Finding("captured-loop-variable", name, message, remedy)


def _loops_around(program: Program, node: ast.AST) -> Iterator[ast.AST]:
    for outer in program.ancestors(node):
        if isinstance(outer, Function):
            return
        if isinstance(outer, ast.For | ast.AsyncFor | ast.While | Comprehension):
            yield outer


def _captured(program: Program, function: Function, loop: ast.AST) -> list[ast.Name]:
    """The first use of each variable that the loop binds anew."""
    found: dict[Variable, ast.Name] = {}
    body = [function.body] if isinstance(function, ast.Lambda) else function.body
    for node in (node for part in body for node in ast.walk(part)):
        if isinstance(node, ast.Name) and (variable := program.variable(node)) and variable not in found:
            stores = [store for store in variable.stores if isinstance(store, ast.Name)]
            if any(program.is_inside(store, loop) and not program.is_inside(store, function) for store in stores):
                found[variable] = node
    return list(found.values())


def _outlives(program: Program, function: Function, loop: ast.AST) -> bool:
    def is_in_the_turn(node: ast.AST) -> bool:
        return node is loop or stands_for_variable(program, node) or program.is_inside(node, loop)

    def onward(holder: Holder) -> list[Holder]:
        use = program.parent[holder.node]
        if isinstance(use, ast.Call) and _defers(program, use, holder.node, function):
            return [Holder(use)]
        following = [] if holder.node is loop else next_holders(program, holder) or []
        return [later for later in following if is_in_the_turn(later.node)]

    variable = program.variable(function)
    names: list[ast.AST] = (
        [load for load in variable.loads if program.is_inside(load, loop)] if variable else [function]
    )
    for holder in closure(map(Holder, names), onward):
        if holder.node is loop:
            return not isinstance(loop, ast.GeneratorExp) or _is_listed(program, loop)
        container = stored_in(program, holder.node)
        if container and _is_only_filled(program, container, loop, function):
            return True
    return False


def _defers(program: Program, call: ast.Call, given: ast.AST, function: Function) -> bool:
    """The call's value is work not yet begun, which still holds the function."""
    if call.func is given:
        return isinstance(function, ast.AsyncFunctionDef)
    return program.is_partial(call) or program.method_name(call) in GROUPS


def _is_listed(program: Program, generator: ast.GeneratorExp) -> bool:
    """A generator that is consumed one element at a time has not moved on."""
    uses = (program.parent[end.node] for end in Flow(program, [Holder(generator, 1)]).ends)
    return any(program.method_name(use) in GROUPS for use in uses)


def _is_only_filled(program: Program, container: Variable, loop: ast.AST, function: Function) -> bool:
    """The loop neither makes the container anew in each turn that fills it, nor uses up what is in it."""

    def is_in_every_turn(node: ast.AST) -> bool:
        conditions = (o for o in program.ancestors(node) if isinstance(o, ast.If) and program.is_inside(o, loop))
        return all(
            program.is_inside(function, condition) or _tests_only(program, condition, container)
            for condition in conditions
        )

    remade = [store for store in container.stores if not isinstance(program.parent[store], ast.AugAssign)]
    read = [load for load in container.loads if not program.addition_at(load) and not _is_measured(program, load)]
    grown = {node for store in remade if (uses := own_uses(program, store)) for node in (store, *uses)}
    return not any(program.is_inside(node, loop) and is_in_every_turn(node) for node in {*remade, *read} - grown)


def _tests_only(program: Program, condition: ast.If, container: Variable) -> bool:
    """As in `if branches:`, which holds in every turn that has added one."""
    return program.variable(condition.test) is container


def _is_measured(program: Program, load: ast.Name) -> bool:
    use = program.parent[load]
    return isinstance(use, ast.Call) and program.dotted(use.func) == "len"
