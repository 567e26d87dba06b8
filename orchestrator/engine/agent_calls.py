"""From the arguments of `agent` to a call, or to an error before anything is spent."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypedDict, get_args

import msgspec

from evidence.work import CODING_AGENTS, AgentWork, Effort, Limits, Model, Tools
from orchestrator.engine import checks
from orchestrator.engine.branch import digest
from orchestrator.engine.contracts import Contract, contract_for
from orchestrator.engine.errors import WorkflowError
from orchestrator.engine.handoffs import NO_OPERATOR
from orchestrator.engine.scope import current_scope
from orchestrator.engine.session import Session
from orchestrator.engine.spec import ECHO_NOTICE, CallSpec, Persona
from orchestrator.engine.values import stored_form
from orchestrator.engine.worktrees import Worktree


class AgentOptions(TypedDict, total=False):
    title: str | None
    model: str | None
    effort: Effort | None
    role: str | None
    require_role: bool
    persona: str | None
    fallback: Any
    tools: Tools | None
    mcp: Sequence[str]
    idempotent: bool
    writes: Sequence[str | PathLike[str]]
    worktree: Worktree | None
    ask: bool
    timeout: float | None
    max_turns: int | None
    max_tool_calls: int | None
    retries: int | None
    queue: str | None


_KNOWN = frozenset(AgentOptions.__annotations__)
_EFFORTS, _TOOLS = get_args(Effort), get_args(Tools)


def agent_call(
    session: Session, prompt: str, label: str, choice: Sequence[str] | None, output: Any, options: AgentOptions
) -> tuple[CallSpec, Contract | None]:
    checks.options("agent", options.keys(), _KNOWN)
    resolver = session.brief.resolver
    persona = None if (name := options.get("persona")) is None else resolver.persona(checks.text("persona", name))
    if name and persona:
        session.rest_on(f"The persona {name}", persona.text)
        if (scope := current_scope.get(session.scope)).parent:  # only a saved child has a checkpoint
            scope.basis.personas.add((name, digest(persona.text.encode())))
    model, identity, unassigned_role = _cast(session, options, persona)
    if model.api == "echo":
        session.voice.notice_once(ECHO_NOTICE)
    work = AgentWork(checks.text("The prompt", prompt, may_be_blank=False), model, unassigned_role=unassigned_role)
    spec = CallSpec(checks.label(label), work, session.brief.limits, model=identity)
    work.persona = persona.prompt if persona else None
    work.effort = checks.one_of("effort", options.get("effort"), _EFFORTS) or model.effort
    contract = _shape_answer(work, choice, output, options)
    spec.check = contract.problem if contract else None
    _grant_tools(session, work, options)
    spec.sees = work.tools != "none" or bool(work.mcp) or work.ask
    if options:
        spec.limits = _limits(session.brief.limits, options)
        spec.idempotent = bool(options.get("idempotent"))
        spec.queue = checks.queue(options.get("queue"))
        spec.title = None if (title := options.get("title")) is None else checks.text("title", title)
        place_in_worktree(spec, options.get("worktree"))
    resolver.check(work)
    return spec, contract


def place_in_worktree(spec: CallSpec, worktree: Worktree | None) -> None:
    if worktree is not None:
        if not isinstance(worktree, Worktree):
            raise WorkflowError("worktree must be what `await run.worktree(label)` gives.")
        spec.work.worktree, spec.prepare = worktree.address, worktree.prepare
        spec.lost_runs = worktree.lost_runs
        if isinstance(spec.work, AgentWork) and spec.work.writes:
            worktree.bring_back()  # its answer is reused only if the files are there


def _cast(
    session: Session, options: AgentOptions, persona: Persona | None
) -> tuple[Model, tuple[str, str], str | None]:
    """The call's model, else its role's, else its persona's, else the default. Last comes a role that has none."""
    resolver = session.brief.resolver
    model, role = options.get("model"), options.get("role")
    if options.get("require_role") and (role is None or model is not None):
        raise WorkflowError("require_role needs a role, and no model.")
    if model is None and role is None and persona and persona.model:
        model, role = (persona.model, None) if not persona.model.startswith("role:") else (None, persona.model[5:])
    if model is not None or role is None:
        return *resolver.resolve(None if model is None else checks.text("model", model)), None
    if resolver.is_assigned(checks.text("role", role, may_be_blank=False)):
        return *resolver.resolve(f"role:{role}"), None
    remedy = f'Give it one in fanfold.toml, under [roles]: {role} = "MODEL"'
    if options.get("require_role"):
        raise WorkflowError(f"The role {role!r} is required, and has no model. {remedy}")
    session.voice.notice_once(f"The role {role!r} has no model, so the default model stands in. {remedy}")
    return *resolver.resolve(f"role:{role}"), role


def _shape_answer(work: AgentWork, choice: Sequence[str] | None, output: Any, options: AgentOptions) -> Contract | None:
    contract = None
    if choice is not None and output is not None:
        raise WorkflowError("Give one of choice and output, not both.")
    if choice is not None:
        work.choice = checks.choices(choice)
    elif output is not None:
        contract = contract_for(output)
        work.schema, work.checked_by_run = contract.schema, contract.needs_run
    if "fallback" in options and (options["fallback"] is not None or (contract and not contract.problem(None))):
        try:
            fallback = stored_form(options["fallback"])
        except TypeError as error:
            raise WorkflowError(f"fallback: {error}") from None
        if contract.problem(fallback) if contract else fallback not in work.choice:
            raise WorkflowError("fallback must be one of the call's choices, or a value that fits its output.")
        work.fallback = (fallback,)
    return contract


def _grant_tools(session: Session, work: AgentWork, options: AgentOptions) -> None:
    named = checks.one_of("tools", options.get("tools"), _TOOLS) or session.default_tools
    if servers := options.get("mcp"):
        names = sorted({checks.text("An MCP server's name", name) for name in checks.as_list("mcp", servers)})
        work.mcp = tuple(map(session.brief.resolver.mcp_server, names))
    if options.get("ask"):
        if not session.brief.has_operator:
            raise WorkflowError(f"ask=True needs an operator. {NO_OPERATOR}")
        work.ask = True
    if writes := options.get("writes"):
        work.writes = checks.paths_inside("writes", writes)
    api = work.model.api
    if named is None and (api in CODING_AGENTS or work.writes or options.get("worktree")):
        reason = f"The {api} back end" if api in CODING_AGENTS else "writes=" if work.writes else "worktree="
        raise WorkflowError(f'{reason} needs tools to be named: give tools="none", "read", "write" or "all".')
    # Nothing limits what the user's own program does, so it counts as having every tool.
    work.tools = named or ("all" if api == "command" and not work.model.read_only else "none")
    if work.writes and work.tools in ("none", "read") and all(server.read_only for server in work.mcp):
        raise WorkflowError('writes= needs a child that can write: give tools="write" or "all".')


def _limits(base: Limits, options: AgentOptions) -> Limits:
    given: dict[str, Any] = {}
    if options.get("timeout") is not None:
        given["timeout"] = checks.seconds("timeout", options["timeout"])
    for name, least in (("max_turns", 1), ("max_tool_calls", 0), ("retries", 0)):
        if options.get(name) is not None:
            given[name] = checks.count(name, options.get(name), least)
    return msgspec.structs.replace(base, **given) if given else base
