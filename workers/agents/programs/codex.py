"""Codex. It reads through its shell, so its sandbox is what sets the levels apart."""

import json
from pathlib import Path
from typing import Any, get_args

from evidence.work import AgentWork, Effort, Model
from workers.agents import answers, failures
from workers.agents.prices import is_count
from workers.agents.programs import access, codex_sandbox, errors
from workers.agents.programs.coding_agent import CodingAgent, Program, Start
from workers.agents.programs.stream import Event, Stream
from workers.context import Context

# The user's configuration may add MCP servers and rules, whose commands run outside the sandbox.
_ALONE = ("--ignore-user-config", "--ignore-rules", "--skip-git-repo-check")
_FEATURES_OFF = (
    *("apps", "plugins", "hooks", "browser_use", "computer_use", "image_generation", "multi_agent", "goals"),
    *("daemon_auto_start", "daemon_updates", "unbounded_connection_retries"),
    "shell_snapshot",  # it would write the environment to disk
)
_SETTINGS = {
    "approval_policy": "never",
    "web_search": "disabled",
    "agents.enabled": False,
    "project_doc_max_bytes": 0,
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.metrics_exporter": "none",
    "default_permissions": "fanfold",
    **{f"features.{feature}": False for feature in _FEATURES_OFF},
}
_KEY_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN")
_LONGEST_ARGUMENT = 100_000  # Linux allows 128 KiB


def refusal(work: AgentWork) -> str | None:
    if work.tools == "write":
        return 'The codex back end can\'t enforce tools="write", since it edits with a shell. Give tools="all".'
    if work.model.max_output_tokens:
        return "The codex back end can't honour max_output_tokens. Leave it out."
    return access.unsupported(work, get_args(Effort))


def begin(work: AgentWork, context: Context) -> CodingAgent:
    return CodingAgent(Program("codex", "@openai/codex", _prepare, _Events, "no rollout found"), work, context)


def _prepare(work: AgentWork, context: Context, text: str, session: str | None, scratch: Path) -> Start:
    model, keys = work.model, _keys(work.model)
    settings: dict[str, Any] = {**_SETTINGS, "shell_environment_policy.exclude": list(keys)}
    if work.tools == "none":
        settings |= {"features.shell_tool": False, "features.view_image": False}
    if work.tools == "read":  # or `env` would show a reader the worker's other tokens
        settings["shell_environment_policy.inherit"] = "core"
    if work.effort:
        settings["model_reasoning_effort"] = "none" if work.effort == "off" else work.effort
    if model.base_url:
        server = {"name": "fanfold", "base_url": model.base_url, "env_key": access.SERVER_KEY, "wire_api": "responses"}
        settings |= {"model_provider": "fanfold", **{f"model_providers.fanfold.{k}": v for k, v in server.items()}}
    settings["permissions.fanfold.filesystem"] = codex_sandbox.filesystem(work, context, _options(settings))
    system = answers.system_prompt(work)
    if len(_toml(system).encode()) > _LONGEST_ARGUMENT:
        text = text if session else f"{system}\n\n{text}"
    elif system:
        settings["developer_instructions"] = system
    arguments = ["exec", "--json", *_ALONE, *(["--model", model.name] if model.name else []), *_options(settings)]
    return Start([*arguments, *(["resume", session] if session else []), "-"], keys, text)


def _keys(model: Model) -> dict[str, str]:
    key = access.named_key(model)
    if model.base_url:
        return {access.SERVER_KEY: key or "none"}
    return {"CODEX_API_KEY": key} if key else access.own_keys(_KEY_VARIABLES)


def _options(settings: dict[str, Any]) -> list[str]:
    return [word for name, value in settings.items() for word in ("--config", f"{name}={_toml(value)}")]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(name)} = {_toml(member)}' for name, member in value.items())}}}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class _Events(Stream):
    """It has no event for a model request. One is taken to follow whenever its tools have all finished."""

    _running: frozenset[str] = frozenset()
    _between_turns = False

    def read(self, event: Event) -> None:
        match event["type"]:
            case "thread.started":
                self.open(event["thread_id"])
            case "turn.started":
                self.owes_usage = True
                self.context.count_turn()
            case "item.started" | "item.completed":
                self._follow(event["item"], completed=event["type"] == "item.completed")
            case "error" if event["message"].startswith("Reconnecting"):
                self.context.transcribe("error", event["message"])
            case "turn.completed":
                self._count(event["usage"])
            case "turn.failed":
                message = event["error"]["message"]
                self.settled = True
                self.problem = failures.cut_off() if "max_output_tokens" in message else errors.meaning_of(message)

    def _follow(self, item: Event, *, completed: bool) -> None:
        kind = item["type"]
        if kind == "error":  # only a warning
            self.context.transcribe("worker", item["message"])
        elif kind != "todo_list":
            begins_turn, self._between_turns = self._between_turns, False
            if kind not in ("agent_message", "reasoning"):
                self._follow_tool(item, completed=completed)
            elif kind == "agent_message" and completed:
                self.say(item["text"])
            if begins_turn:
                self.context.count_turn()

    def _follow_tool(self, item: Event, *, completed: bool) -> None:
        is_new = item["id"] not in self._running
        self._running = self._running - {item["id"]} if completed else self._running | {item["id"]}
        self._between_turns = not self._running
        if is_new:
            given = {name: item[name] for name in ("command", "changes", "tool", "arguments") if name in item}
            self.call_tool(item["type"], given)
        if completed:
            self.tool_result(item.get("aggregated_output") or item.get("status"))

    def _count(self, usage: Event) -> None:
        """These are the whole session's, so they also cover the starts that failed."""
        (read, written), total = self.session.counted, (usage["input_tokens"], usage["output_tokens"])
        if not all(map(is_count, total)):
            raise ValueError(total)
        self.spend(max(total[0] - read, 0), max(total[1] - written, 0), None)
        if price := self.work.model.price:
            used = self.context.usage
            used.cost = price.of(used.input_tokens, used.output_tokens) if any(total) else None
        self.settled, self.session.counted, self.context.model = True, total, self.work.model.name or None
