"""The `@workflow` decorator."""

import hashlib
import inspect
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args, overload

import msgspec

from evidence.errors import Refused
from evidence.work import Tools
from orchestrator.engine import checks, inputs
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.verdicts import Profile

Function = TypeVar("Function", bound=Callable[..., Coroutine[Any, Any, Any]])


@dataclass(frozen=True)
class Workflow:
    function: Callable[..., Coroutine[Any, Any, Any]]
    description: str
    profile: Profile | None
    phases: tuple[str, ...]
    tools: Tools | None
    takes_input: bool
    has_default_input: bool


@dataclass
class Loaded:
    name: str
    workflow: Workflow
    sources: dict[str, bytes]  # by path from the workflow's folder; the workflow's own file is first

    @property
    def folder(self) -> Path:
        return Path(self.workflow.function.__code__.co_filename).parent

    @property
    def origin(self) -> str:
        """The same however often its file is loaded."""
        code = self.workflow.function.__code__
        return f"{code.co_filename}:{code.co_firstlineno}"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode((self.name, self.sources))).hexdigest()

    @cached_property
    def input_type(self) -> Any:
        return inputs.input_type(self.workflow.function)

    def arguments(self, text: str | None) -> tuple[Any, ...]:
        """Those after `run`. Raises Refused."""
        workflow = self.workflow
        if text and not workflow.takes_input:
            raise Refused(
                "bad-input", f"{self.name} takes no input. Give it a second parameter, or leave the input out."
            )
        if not workflow.takes_input or (text is None and workflow.has_default_input):
            return ()
        return (inputs.validate(self.name, self.input_type, text) if self.input_type else text or "",)


def cycle_in(chain: Sequence[Loaded]) -> str | None:
    """What is wrong, if the last of these workflows, each invoked by the one before, is among the others."""
    if chain[-1].origin not in [outer.origin for outer in chain[:-1]]:
        return None
    return f"Workflows can't invoke each other in a cycle: {' → '.join(one.name for one in chain)}. Use a loop instead."


def declared_on(candidate: object) -> Workflow | None:
    found = vars(candidate).get("__workflow__") if inspect.isfunction(candidate) else None
    return found if isinstance(found, Workflow) else None


@overload
def workflow(function: Function, /) -> Function: ...
@overload
def workflow(
    *, description: str = "", profile: Profile | None = None, phases: Sequence[str] = (), tools: Tools | None = None
) -> Callable[[Function], Function]: ...
def workflow(
    function: Any = None,
    /,
    *,
    description: str = "",
    profile: Profile | None = None,
    phases: Sequence[str] = (),
    tools: Tools | None = None,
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
            checks.one_of("profile", profile, get_args(Profile)),
            tuple(phases),
            checks.one_of("tools", tools, get_args(Tools)),
            len(parameters) == 2,
            has_default,
        )
        return function

    return declare if function is None else declare(function)
