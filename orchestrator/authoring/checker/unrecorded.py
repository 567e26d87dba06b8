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
    "loop.time",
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
_LOOPS = ("asyncio.get_running_loop", "asyncio.get_event_loop")
_WAITS = ("asyncio.sleep", "time.sleep", "asyncio.timeout_at")
_USE_RUN_RANDOM = "Use run.random(), or random.Random(run.random())."
_MODULES = ("random", "numpy.random", "secrets")
_GENERATORS = ("Random", "RandomState", "default_rng", "Generator", "seed")
_NOT_RANDOM = ("compare_digest", "getstate", "setstate")


def find(program: Program) -> Iterator[Finding]:
    factories = [given for given in program.all(ast.keyword) if given.arg == "default_factory"]
    named: list[tuple[ast.AST, ast.Call, str]] = [
        (call, call, _name(program, call.func)) for call in program.all(ast.Call)
    ]
    named += [(given.value, ast.Call(given.value, [], []), _name(program, given.value)) for given in factories]
    seeded = {name.removesuffix(".seed") for _, call, name in named if name.endswith(".seed") and _has_seed(call)}
    for node, call, name in named:
        message = f"{name}() gives another value on a resume, so calls that depend on it are paid for again."
        if name in _CLOCKS or len(call.args) < _CLOCKS_BY_DEFAULT.get(name, 0):
            finding = Finding("unrecorded-clock", node, message, "Use run.now().")
        elif _is_random(call, name, seeded):
            finding = Finding("unrecorded-randomness", node, message, _USE_RUN_RANDOM)
        elif _is_shared_by_branches(program, node, call, name):
            message = "Branches draw from this generator in the order of their timing, which differs on a resume."
            finding = Finding("unrecorded-randomness", node, message, _USE_RUN_RANDOM)
        else:
            continue
        if program.is_live(node) and not _only_logs_or_waits(program, node):
            yield finding


def _name(program: Program, function: ast.expr) -> str:
    if isinstance(function, ast.Attribute) and function.attr == "time" and _maker(program, function) in _LOOPS:
        return "loop.time"
    return program.dotted(program.value_of(function))


def _maker(program: Program, method: ast.Attribute) -> str:
    """The function that made the method's object."""
    owner = program.value_of(method.value)
    return program.dotted(owner.func) if isinstance(owner, ast.Call) else ""


def _is_shared_by_branches(program: Program, node: ast.AST, call: ast.Call, name: str) -> bool:
    """A seeded generator gives the same values, but not to the same branches."""
    module, _, function = name.rpartition(".")
    if module in _MODULES:
        is_shared = function not in (*_GENERATORS, *_NOT_RANDOM)
    elif isinstance(call.func, ast.Attribute) and _maker(program, call.func).rpartition(".")[0] in _MODULES:
        variable = program.variable(call.func.value)
        is_shared = variable is not None and variable.scope not in program.in_branches
    else:
        return False
    return is_shared and program.function_around(node) in program.in_branches


def _has_seed(call: ast.Call) -> bool:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    return any(not (isinstance(value, ast.Constant) and value.value is None) for value in given)


def _is_random(call: ast.Call, name: str, seeded: set[str]) -> bool:
    module, _, function = name.rpartition(".")
    if name in _ENTROPY:
        return True
    if module not in _MODULES or function in _NOT_RANDOM:
        return False
    return not _has_seed(call) if function in _GENERATORS else module not in seeded


def _only_logs_or_waits(program: Program, reading: ast.AST) -> bool:
    """The value goes into a log, a sleep or a deadline, and nowhere else."""

    def onward(node: ast.AST) -> list[ast.AST]:
        if isinstance(node, ast.Assign) and len(node.targets) == 1 and (variable := program.variable(node.targets[0])):
            return [*variable.loads]
        is_used = isinstance(node, ast.Await) or program.method_name(node)
        return [] if is_used or isinstance(node, ast.stmt) or _is_harmless(program, node) else [program.parent[node]]

    ends = [node for node in closure([reading], onward) if not onward(node)]
    return all(_is_harmless(program, end) for end in ends)


def _is_harmless(program: Program, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = program.dotted(node.func)
    method = node.func.attr if isinstance(node.func, ast.Attribute) else name
    return name in _WAITS or method in ("print", "debug", "info", "warning") or program.method_name(node) == "log"
