"""From a workflow's source to its steps. What can't be followed becomes a step of unknown cost, never nothing."""

import ast
from collections.abc import Iterable
from functools import partial

from evidence.errors import Refused
from orchestrator.authoring.graph.actions import CallsOfChild, action_of
from orchestrator.authoring.graph.lanes import branches_of
from orchestrator.authoring.graph.steps import (
    Action,
    Arm,
    Attempt,
    Choice,
    Counters,
    Exit,
    Group,
    Lane,
    Loop,
    Routine,
    Step,
    flattened,
)
from orchestrator.authoring.source.counts import UNBOUNDED, Sizes
from orchestrator.authoring.source.program import Program, shortened
from orchestrator.authoring.source.run_api import GROUPS
from orchestrator.authoring.source.scopes import Comprehension, Definition, Function

MOST_NODES = 50_000  # beyond the file's own, since helpers are drawn wherever they are called, which can multiply


class Tracer:
    def __init__(self, program: Program, calls_of_child: CallsOfChild) -> None:
        self._program = program
        self._sizes = Sizes(program)
        self._calls_of_child = calls_of_child
        self._entered: list[Function] = []
        self._visits = 0
        self._branches = {
            call: list(branches_of(program, self._sizes, listed, self._visit))
            for call, name in program.run_calls.items()
            if name == "parallel" and (listed := program.argument(call, "branches"))
        }
        # A branch is drawn in its group, and not where it is written.
        self._drawn_later = {branch.node for branches in self._branches.values() for branch in branches}

    def block(self, nodes: Iterable[ast.AST | None]) -> list[Step]:
        return [step for node in nodes if node and node not in self._drawn_later for step in self._steps(node)]

    def _visit(self) -> None:
        self._visits += 1
        if self._visits > MOST_NODES + 2 * len(self._program.parent):
            raise Refused("too-large", "The workflow has too many steps to draw. Split it into saved children.")

    def _steps(self, node: ast.AST) -> list[Step]:
        self._visit()
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return []
            case ast.Return() | ast.Raise():
                return [*self._children(node), self._exit(node)]
            case ast.Break():
                return [Exit("break", "leave the loop")]
            case ast.Continue():
                return [Exit("continue", "next turn")]
            case ast.If(test, yes, no):
                return self._decision(test, yes, no)
            case ast.IfExp(test, first, second):
                return self._decision(test, [first], [second])
            case ast.Match(subject, cases):
                arms = [Arm(self._text(case.pattern), self.block([case.guard, *case.body])) for case in cases]
                is_total = ast.unparse(cases[-1].pattern) == "_" and not cases[-1].guard
                return [*self.block([subject]), *_choice(self._text(subject), arms + [Arm("_", [])] * (not is_total))]
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._loop(node)
            case ast.Try() | ast.TryStar():
                handlers = [
                    Arm(self._text(h.type) if h.type else "any error", self.block(h.body)) for h in node.handlers
                ]
                attempt = Attempt(self.block([*node.body, *node.orelse]), handlers, self.block(node.finalbody))
                return [attempt] if len(list(flattened([attempt]))) > 1 else []
            case ast.With() | ast.AsyncWith():
                steps = self._children(node)
                has_exit = any(isinstance(step, Exit) for step in flattened(steps))
                return [Attempt(steps, [Arm("an error that `with` suppresses", [])], [])] if has_exit else steps
            case ast.Call():
                return self._call(node)
            case ast.Name() | ast.Lambda():
                return self._mention(node)
        return self._comprehension(node) if isinstance(node, Comprehension) else self._children(node)

    def _children(self, node: ast.AST) -> list[Step]:
        return self.block(ast.iter_child_nodes(node))

    def _text(self, node: ast.AST) -> str:
        return self._program.text_of(node)

    def _exit(self, node: ast.Return | ast.Raise) -> Exit:
        if isinstance(node, ast.Raise):
            return Exit("raise", f"raise {self._text(getattr(node.exc, 'func', node.exc))}" if node.exc else "raise")
        pairs = zip(node.value.keys, node.value.values, strict=True) if isinstance(node.value, ast.Dict) else ()
        status = [self._text(value) for key, value in pairs if self._program.constant(key) == "status"]
        return Exit("return", f"return {status[0]}" if status else "return")

    def _decision(self, test: ast.expr, yes: Iterable[ast.AST], no: Iterable[ast.AST]) -> list[Step]:
        def may_be(outcome: bool, counters: Counters) -> bool:
            return Sizes(self._program, counters).truth(test) in (outcome, None)

        arms = [Arm("yes", self.block(yes), partial(may_be, True)), Arm("no", self.block(no), partial(may_be, False))]
        return [*self.block([test]), *_choice(self._text(test), arms)]

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> list[Step]:
        if isinstance(node, ast.While):
            before, loop = [], Loop(f"while {self._text(node.test)}", UNBOUNDED, self.block([node.test, *node.body]))
        else:
            text = f"for {self._text(node.target)} in {self._text(node.iter)}"
            before, loop = self.block([node.iter]), Loop(text, self._sizes.length(node.iter), self.block(node.body))
            variable, values = self._program.variable(node.target), self._sizes.values(node.iter)
            if variable and values and sum(self._program.is_inside(store, node) for store in variable.stores) == 1:
                loop.counter = variable, values
        loop.otherwise = self.block(node.orelse)
        matters = any(isinstance(s, Action) or getattr(s, "way", "") == "return" for s in flattened([loop]))
        return [*before, loop] if matters or loop.otherwise else before

    def _comprehension(self, node: Comprehension) -> list[Step]:
        first, *others = node.generators
        parts = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.comprehension)]
        steps = self.block([*first.ifs, *others, *parts])
        loop = Loop(f"for {self._text(first.target)} in {self._text(first.iter)}", self._sizes.length(node), steps)
        return [*self.block([first.iter]), *([loop] if steps else [])]

    def _call(self, call: ast.Call) -> list[Step]:
        program, name = self._program, self._program.method_name(call)
        if name in GROUPS:
            return self._group(call, name)
        function = program.local_function(call.func)
        if name is None and function is None:
            return self._children(call)
        steps = self.block([*call.args, *call.keywords])
        if function:
            return [*steps, *self._routine(function)]
        action = action_of(program, self._sizes, call, self._calls_of_child)
        return [*steps, action] if action else steps

    def _group(self, call: ast.Call, name: str) -> list[Step]:
        program = self._program
        listed = program.argument(call, "branches" if name == "parallel" else "items")
        title = program.constant(program.argument(call, "title"))
        text = f"{name} {shortened(title)}" if isinstance(title, str) else name
        if name == "parallel":
            lanes = [Lane(branch.times, self._run(branch.node)) for branch in self._branches.get(call, ())]
        else:
            stages = [step for stage in call.args[1:] for step in self._run(stage)]
            lanes = [Lane(self._sizes.length(listed) if listed else UNBOUNDED, stages)]
        before = self.block([listed, *(given for given in call.keywords if given.value is not listed)])
        return [*before, Group(text, lanes)] if any(lane.steps for lane in lanes) else before

    def _run(self, node: ast.AST) -> list[Step]:
        """A branch or a stage: a function, or a coroutine."""
        value = self._program.value_of(node)
        if self._program.is_partial(value) and isinstance(value, ast.Call):
            return [*self.block([*value.args[1:], *value.keywords]), *self._run(value.args[0])]
        if isinstance(value, Function):
            return self._routine(value)
        if node not in self._program.parent:
            return [self._unknown(node)]
        is_plain = isinstance(value, ast.Call | ast.Attribute) or self._program.dotted(node)
        return self._steps(node) if is_plain else [self._unknown(node)]

    def _routine(self, function: Function) -> list[Step]:
        if function in self._entered:
            is_calling = function in self._program.calling
            return [Action("unknown", f"{getattr(function, 'name', 'lambda')} again", UNBOUNDED)] * is_calling
        wrappers = getattr(function, "decorator_list", ())
        if wrappers and function in self._program.calling:  # such as one that tries again
            return [self._unknown(wrappers[0])]
        self._entered.append(function)
        steps = self.block(function.body if isinstance(function, Definition) else [function.body])
        self._entered.pop()
        if steps and isinstance(steps[-1], Exit) and steps[-1].way == "return":
            steps.pop()
        if not any(isinstance(step, Action) for step in flattened(steps)):
            return []
        return [Routine(steps)] if any(isinstance(step, Exit) for step in flattened(steps)) else steps

    def _mention(self, node: ast.Name | ast.Lambda) -> list[Step]:
        """The Run, or a function that makes calls, goes somewhere that can't be followed."""
        program, use = self._program, self._program.parent[node]
        is_only_named = isinstance(use, ast.Assign) and program.value_of(use.targets[0]) is program.value_of(node)
        if is_only_named or isinstance(getattr(node, "ctx", None), ast.Store):
            return []
        variable = program.variable(node)
        meant = [program.value_of(node), *(variable.stores if variable else ())]
        if node in program.lends_run or any(value in program.calling for value in meant):
            return [self._unknown(use if isinstance(use, ast.Call) else node)]
        return []

    def _unknown(self, node: ast.AST) -> Action:
        return Action("unknown", f"{self._text(node)} (not followed)", UNBOUNDED)


def _choice(question: str, arms: list[Arm]) -> list[Step]:
    return [Choice(question, arms)] if any(arm.steps for arm in arms) else []
