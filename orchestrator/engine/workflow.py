"""The `@workflow` decorator."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args, overload

from evidence.records import Tools
from orchestrator.engine import checks
from orchestrator.engine.errors import WorkflowError

Function = TypeVar("Function", bound=Callable[..., Coroutine[Any, Any, Any]])


@dataclass(frozen=True)
class Workflow:
    function: Callable[..., Coroutine[Any, Any, Any]]
    description: str
    phases: tuple[str, ...]
    tools: Tools | None
    takes_input: bool
    has_default_input: bool

    def arguments(self, text: str | None) -> tuple[str, ...]:
        if not self.takes_input or (text is None and self.has_default_input):
            return ()
        return (text or "",)


def declared_on(candidate: object) -> Workflow | None:
    found = vars(candidate).get("__workflow__") if inspect.isfunction(candidate) else None
    return found if isinstance(found, Workflow) else None


@overload
def workflow(function: Function, /) -> Function: ...
@overload
def workflow(
    *, description: str = "", phases: Sequence[str] = (), tools: Tools | None = None
) -> Callable[[Function], Function]: ...
def workflow(
    function: Any = None, /, *, description: str = "", phases: Sequence[str] = (), tools: Tools | None = None
) -> Any:
    """Marks `async def name(run)` or `async def name(run, text)` as the file's workflow."""

    def declare(function: Function) -> Function:
        if not inspect.iscoroutinefunction(function):
            raise WorkflowError("@workflow goes on an `async def` function, and takes only keyword arguments.")
        parameters = list(inspect.signature(function).parameters.values())
        if len(parameters) not in (1, 2) or any(p.kind > p.POSITIONAL_OR_KEYWORD for p in parameters):
            raise WorkflowError(f"Write it as `async def {function.__name__}(run)`, or `(run, text)` to take input.")
        has_default = parameters[-1].default is not inspect.Parameter.empty
        vars(function)["__workflow__"] = Workflow(
            function,
            description,
            tuple(phases),
            checks.one_of("tools", tools, get_args(Tools)),
            len(parameters) == 2,
            has_default,
        )
        return function

    return declare if function is None else declare(function)
