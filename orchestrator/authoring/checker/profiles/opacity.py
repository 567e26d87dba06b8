"""Text that the author didn't write is passed on whole. It never steers the workflow, and is never taken apart."""

import ast
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.checker.profiles.texts import Texts
from orchestrator.authoring.source.program import Program

_STEERS = "decides what happens next", "Ask the agent for choice=[...] or output=MODEL, and test that."
_TAKEN_APART = "is taken apart", "Pass it on whole, or ask for output=MODEL."
_CONFIGURES = "sets an option of a call", "Put it in the prompt, or in stdin=."

_CARRIERS = ("prompt", "question", "context", "stdin", "text", "title", "input", "items", "branches", "keys", "key")
_COMPUTING = ("all", "any", "bool", "float", "int", "max", "min", "range", "sum")
_ITERATING = ("enumerate", "len", "list", "reversed", "tuple", "zip")

Misuse = tuple[ast.AST, tuple[str, str]]


def find(program: Program) -> Iterator[Finding]:
    texts = Texts(program)
    for node in program.parent:
        misuses = [(part, why) for part, why in _uses_of_whole(program, node) if () in texts.of(part)]
        misuses += [(part, why) for part, why in _uses_of_content(program, node) if texts.of(part)]
        for part, (what, remedy) in misuses:
            message = f"{program.text_of(part, 40)} holds input, an item or an answer, and here it {what}."
            yield Finding("opaque-value", part, message, remedy)


def _uses_of_whole(program: Program, node: ast.AST) -> Iterator[Misuse]:
    """Wrong for text, and fine for a list or a record that has text in it."""
    match node:
        case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.UnaryOp(_, test):
            yield test, _STEERS
        case ast.match_case(_, ast.expr() as guard):
            yield guard, _STEERS
        case ast.BoolOp(_, values):
            yield from ((value, _STEERS) for value in values[:-1])
        case ast.comprehension(_, source, tests):
            yield from [(source, _TAKEN_APART), *((test, _STEERS) for test in tests)]
        case ast.For(_, whole) | ast.Starred(whole) | ast.Attribute(whole):
            yield whole, _TAKEN_APART
        case ast.Assign([ast.Tuple() | ast.List()], whole):
            yield whole, _TAKEN_APART
        case ast.Subscript(whole, index) if not isinstance(program.constant(index), str):  # a row's column is whole
            yield whole, _TAKEN_APART
        case ast.FormattedValue(whole, _, ast.JoinedStr()):
            yield whole, _TAKEN_APART
        case ast.BinOp(left, sign, right) if not isinstance(sign, ast.Add):
            yield from ((side, _TAKEN_APART) for side in (left, right))
        case ast.Call(ast.Attribute(_, "join"), arguments):
            yield from ((argument, _TAKEN_APART) for argument in arguments)
        case ast.Call(function, arguments) if program.dotted(function) in _ITERATING:
            yield from ((argument, _TAKEN_APART) for argument in arguments)


def _uses_of_content(program: Program, node: ast.AST) -> Iterator[Misuse]:
    """Wrong for anything that has text in it."""
    match node:
        case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            pass
        case ast.Compare(left, _, others):
            yield from ((side, _STEERS) for side in (left, *others))
        case ast.Match(subject) | ast.Subscript(_, subject):
            yield subject, _STEERS
        case ast.Call(function, arguments) if program.dotted(function) in _COMPUTING:
            yield from ((argument, _STEERS) for argument in arguments)
        case ast.Call() if node in program.run_calls and (method := program.method(node)):
            for option in {*method.positional, *(method.keywords or ())}.difference(_CARRIERS):
                if given := program.argument(node, option):
                    yield given, _CONFIGURES
