"""A value that differs on a resume changes the prompts built from it, and they are paid for again."""

import ast
from collections.abc import Iterator

from orchestrator.authoring.checker.findings import Finding
from orchestrator.authoring.source.program import Program, closure

_TIMERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_CLOCKS = {
    *(f"time.{name}{unit}" for name in _TIMERS for unit in ("", "_ns")),
    *(f"datetime.datetime.{name}" for name in ("now", "utcnow", "today")),
    "datetime.date.today",
}
# These read the clock unless they are given this many arguments.
_CLOCKS_BY_DEFAULT = {"time.localtime": 1, "time.gmtime": 1, "time.ctime": 1, "time.asctime": 1, "time.strftime": 2}
_ENTROPY = (
    "os.urandom",
    "os.getrandom",
    "uuid.uuid1",
    "uuid.uuid4",
    "uuid.uuid7",
    "random.SystemRandom",
    "tempfile.mkdtemp",
)
_GENERATORS = ("Random", "RandomState", "default_rng", "Generator", "seed")
_NOT_RANDOM = ("compare_digest", "getstate", "setstate")


def find(program: Program) -> Iterator[Finding]:
    named = [(call, name) for call in program.all(ast.Call) if (name := program.dotted(program.value_of(call.func)))]
    seeded = {name.removesuffix(".seed") for call, name in named if name.endswith(".seed") and _has_seed(call)}
    for call, name in named:
        if name in _CLOCKS or len(call.args) < _CLOCKS_BY_DEFAULT.get(name, 0):
            if program.is_live(call) and not _only_times_a_log_line(program, call):
                message = f"{name}() gives another value on a resume, so calls that depend on it are paid for again."
                yield Finding("unrecorded-clock", call, message, "Use run.now().")
        elif _is_random(call, name, seeded) and program.is_live(call) and not _is_jitter(program, call):
            message = f"{name}() gives another value on a resume, so calls that depend on it are paid for again."
            yield Finding("unrecorded-randomness", call, message, "Use run.random(), or random.Random(run.random()).")


def _has_seed(call: ast.Call) -> bool:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    return any(not (isinstance(value, ast.Constant) and value.value is None) for value in given)


def _is_random(call: ast.Call, name: str, seeded: set[str]) -> bool:
    module, _, function = name.rpartition(".")
    if name in _ENTROPY:
        return True
    if module not in ("random", "numpy.random", "secrets") or function in _NOT_RANDOM:
        return False
    return not _has_seed(call) if function in _GENERATORS else module not in seeded


def _is_jitter(program: Program, call: ast.Call) -> bool:
    return any(
        isinstance(outer, ast.Call) and program.dotted(outer.func) in ("asyncio.sleep", "time.sleep")
        for outer in program.ancestors(call)
    )


def _only_times_a_log_line(program: Program, reading: ast.AST) -> bool:
    """The reading goes into a subtraction, and from there nowhere but to a log."""

    def onward(node: ast.AST) -> list[ast.AST]:
        if isinstance(node, ast.Assign) and (variable := program.variable(node.targets[0])):
            return [*variable.loads]
        return [] if isinstance(node, ast.stmt) or _is_log(program, node) else [program.parent[node]]

    reached = closure([reading], onward)
    ends = [node for node in reached if not onward(node)]
    is_duration = any(isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) for node in reached)
    return is_duration and all(_is_log(program, end) for end in ends)


def _is_log(program: Program, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    method = node.func.attr if isinstance(node.func, ast.Attribute) else program.dotted(node.func)
    return method in ("print", "debug", "info", "warning") or program.method_name(node) == "log"
