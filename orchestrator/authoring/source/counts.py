"""How many there can be at most: of a list's elements, of a loop's turns, of calls."""

import ast
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest

from orchestrator.authoring.source.program import Program
from orchestrator.authoring.source.scopes import Comprehension, Function, Variable

_LARGEST = 10**15
_MOST_DEGREE = 6
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_RELATIONS: dict[type, Callable[[int, int], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_SAME_LENGTH = ("list", "tuple", "set", "sorted", "reversed", "enumerate")


@dataclass(frozen=True)
class Count:
    """A polynomial in the number of the run's items, lowest power first. None if the source gives no bound."""

    terms: tuple[int, ...] | None

    @classmethod
    def of(cls, terms: Iterable[int]) -> "Count":
        listed = list(terms)
        while listed and not listed[-1]:
            listed.pop()
        return cls(tuple(listed) if len(listed) <= _MOST_DEGREE + 1 and max(listed, default=0) < _LARGEST else None)

    @property
    def number(self) -> int | None:
        """If it doesn't depend on the items."""
        return sum(self.terms) if self.terms is not None and len(self.terms) <= 1 else None

    @property
    def formula(self) -> str | None:
        return None if self.terms is None else str(self)

    def __add__(self, other: "Count") -> "Count":
        return self._termwise(other, operator.add)

    def __or__(self, other: "Count") -> "Count":
        """At least either."""
        return self._termwise(other, max)

    def __mul__(self, other: "Count") -> "Count":
        if NONE in (self, other):
            return NONE
        if self.terms is None or other.terms is None:
            return UNBOUNDED
        rows = ([0] * power + [term * each for each in other.terms] for power, term in enumerate(self.terms))
        return sum(map(Count.of, rows), NONE)

    def with_items(self, items: "Count") -> "Count":
        """For a child that is given that many."""
        if self.terms is None:
            return self
        return reduce(lambda higher, term: higher * items + Count.of([term]), reversed(self.terms), NONE)

    def _termwise(self, other: "Count", combine: Callable[[int, int], int]) -> "Count":
        if self.terms is None or other.terms is None:
            return UNBOUNDED
        return Count.of(combine(*pair) for pair in zip_longest(self.terms, other.terms, fillvalue=0))

    def __str__(self) -> str:
        if self.terms is None:
            return "any number"
        parts = []
        for power, term in enumerate(self.terms):
            factors = [f"{term:,}"] * (term > 1 or not power) + ["items"] * power
            parts += [" * ".join(factors)] * bool(term)
        return " + ".join(reversed(parts)) or "0"


NONE, ONE, ITEMS, UNBOUNDED = Count(()), Count((1,)), Count((0, 1)), Count(None)


class Sizes:
    """`counters` are loop variables whose present value is known."""

    def __init__(self, program: Program, counters: Mapping[Variable, int] | None = None) -> None:
        self._counters = counters or {}
        self._program = program
        self._integers: dict[ast.AST, int | None] = {}
        self._lengths: dict[ast.AST | Variable, Count] = {}

    def integer(self, node: ast.AST) -> int | None:
        node = self._program.value_of(node)
        if node not in self._integers:
            self._integers[node] = None  # for one that is defined by itself
            value = self._evaluate(node)
            self._integers[node] = value if value is not None and abs(value) < _LARGEST else None
        return self._integers[node]

    def _evaluate(self, node: ast.AST) -> int | None:
        match node:
            case ast.Constant(int(value)):
                return value
            case ast.Name() if variable := self._program.variable(node):
                return self._counters.get(variable)
            case ast.UnaryOp(ast.USub(), operand) if (negated := self.integer(operand)) is not None:
                return -negated
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                first, second = self.integer(left), self.integer(right)
                return None if first is None or second is None else _ARITHMETIC[type(sign)](first, second)
        return None

    def truth(self, test: ast.AST) -> bool | None:
        """None if it depends on more than constants and counters."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (inner := self.truth(operand)) is None else not inner
            case ast.BoolOp(sign, parts):
                decisive, truths = isinstance(sign, ast.Or), list(map(self.truth, parts))
                return decisive if decisive in truths else None if None in truths else not decisive
            case ast.Compare(left, [relation], [right]) if type(relation) in _RELATIONS:
                first, second = self.integer(left), self.integer(right)
                return None if first is None or second is None else _RELATIONS[type(relation)](first, second)
        return None if (value := self.integer(test)) is None else bool(value)

    def values(self, node: ast.AST) -> range | None:
        """Of `range` with constant arguments."""
        node = self._program.value_of(node)
        if isinstance(node, ast.Call) and self._program.dotted(node.func) == "range" and 1 <= len(node.args) <= 3:
            known = [value for value in map(self.integer, node.args) if value is not None]
            return range(*known) if len(known) == len(node.args) and known[2:] != [0] else None
        return None

    def length(self, node: ast.AST) -> Count:
        subject = self._program.variable(node) or node
        if subject not in self._lengths:
            self._lengths[subject] = UNBOUNDED
            found = self._length_of_variable(subject) if isinstance(subject, Variable) else self._measure(subject)
            self._lengths[subject] = found
        return self._lengths[subject]

    def turns(self, node: ast.AST, since: ast.AST) -> Count:
        """How often `node` can be evaluated for each time that `since` is."""
        program, count = self._program, ONE
        shared = set(program.ancestors(since))
        for outer in program.ancestors(node):
            if outer in shared:
                break
            if isinstance(outer, ast.For):
                count *= self.length(outer.iter)
            elif isinstance(outer, Comprehension):
                count *= self.length(outer)
            elif isinstance(outer, ast.While | ast.AsyncFor | Function):
                return UNBOUNDED
        return count

    def _length_of_variable(self, variable: Variable) -> Count:
        values = [self._program.assigned(store) for store in variable.stores]
        count = reduce(operator.or_, (self.length(value) if value else UNBOUNDED for value in values))
        for addition in self._program.additions(variable):
            match addition:
                case ast.Call(ast.Attribute(attr="append" | "add" | "insert")) if len(values) == 1:
                    count += self.turns(addition, variable.stores[0])
                case _:
                    return UNBOUNDED
        return count

    def _measure(self, node: ast.AST) -> Count:
        match node:
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return sum((self.length(p.value) if isinstance(p, ast.Starred) else ONE for p in parts), NONE)
            case ast.Dict(keys) if None not in keys:
                return Count.of([len(keys)])
            case ast.Constant(str(text)):
                return Count.of([len(text)])
            case ast.Await(value):
                return self.length(value)
            case ast.IfExp(_, first, second) | ast.BoolOp(_, [first, second]):
                return self.length(first) | self.length(second)
            case ast.BinOp(first, ast.Add(), second):
                return self.length(first) + self.length(second)
            case ast.BinOp(first, ast.Mult(), second) if (times := self.integer(second)) is not None:
                return self.length(first) * Count.of([max(times, 0)])
            case ast.Subscript(whole, ast.Slice(_, upper, None)):
                most = self.integer(upper) if upper else None
                return self.length(whole) if most is None or most < 0 else Count.of([most])
            case ast.Call():
                return self._measure_call(node)
        if isinstance(node, Comprehension):
            return reduce(operator.mul, (self.length(generator.iter) for generator in node.generators))
        return UNBOUNDED

    def _measure_call(self, call: ast.Call) -> Count:
        name, method = self._program.dotted(call.func), self._program.method_name(call)
        if (values := self.values(call)) is not None:
            return Count.of([len(values)])
        if method == "items":
            return ITEMS
        match call:
            case ast.Call(ast.Attribute(owner, "items" | "keys" | "values"), []):
                return self.length(owner)
            case ast.Call(_, [ast.Call(inner, [listed])]) if (name, self._program.dotted(inner)) == ("range", "len"):
                return self.length(listed)
            case ast.Call(_, [first, *_]) if method in ("parallel", "pipeline") or name in _SAME_LENGTH:
                return self.length(first)
            case ast.Call(_, [_, second]) if name in ("map", "filter"):
                return self.length(second)
        lengths = map(self.length, call.args if name == "zip" else ())
        return next((length for length in lengths if length != UNBOUNDED), UNBOUNDED)
