"""Claude Code."""

import json
import re
from pathlib import Path

from evidence.records import Trouble
from evidence.work import AgentWork, Model
from workers.agents import answers, failures
from workers.agents.programs import access, errors
from workers.agents.programs.coding_agent import CodingAgent, Program, Start
from workers.agents.programs.stream import Event, Stream, text_in
from workers.context import Context, Failed

_READ = "Read,Glob,Grep"
_TOOLS = {"none": "", "read": _READ, "write": f"{_READ},Edit,Write", "all": f"{_READ},Edit,Write,Bash"}
_STREAMING = ("--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages")
# --bare would leave out the user's login too.
_ALONE = ("--restricted", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands")
_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",  # or "@path" in a prompt would read that file, whatever the tools
)
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
# What Fanfold may yet make beside .fanfold/workspaces.
_MADE_LATER = ("./.fanfold/[a-v]*", "./.fanfold/[a-v]*/**", "./.fanfold/worktrees/**")
_NOT_THE_MODELS = "<synthetic>"


def refusal(work: AgentWork) -> str | None:
    return access.unsupported(work, ("low", "medium", "high", "xhigh"))


def begin(work: AgentWork, context: Context) -> CodingAgent:
    program = Program("claude", "@anthropic-ai/claude-code", _prepare, _Events, "No conversation found")
    return CodingAgent(program, work, context)


def _prepare(work: AgentWork, context: Context, text: str, session: str | None, scratch: Path) -> Start:
    model = work.model
    settings, system, before_shell = scratch / "settings.json", scratch / "system.md", scratch / "before-shell.sh"
    settings.write_text(json.dumps({"permissions": _permissions(work, context)}))
    before_shell.write_text(f"unset {' '.join(_KEY_VARIABLES)}\n")
    arguments = [*_STREAMING, *_ALONE, "--permission-mode", "dontAsk", "--settings", str(settings)]
    arguments += ["--tools", _TOOLS[work.tools]]
    if instructions := answers.system_prompt(work):
        system.write_text(instructions, encoding="utf-8")
        arguments += ["--append-system-prompt-file", str(system)]
    for flag, value in (("--model", model.name), ("--effort", work.effort), ("--resume", session)):
        arguments += [flag, value] if value else []
    environment = {**dict.fromkeys(_SWITCHES, "1"), **_keys(model), "CLAUDE_ENV_FILE": str(before_shell)}
    if model.base_url:
        environment["ANTHROPIC_BASE_URL"] = model.base_url.rstrip("/").removesuffix("/v1")
    if model.max_output_tokens:
        environment["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(model.max_output_tokens)
    # It would take a leading slash for a command of its own, and report that command's output as the answer.
    return Start(arguments, environment, f" {text}" if text.startswith("/") else text)


def _keys(model: Model) -> dict[str, str]:
    """With no key at all, it would send the user's login to the other server."""
    key = access.named_key(model) or (model.base_url and "none")
    return {"ANTHROPIC_API_KEY": key} if key else access.own_keys(_KEY_VARIABLES)


def _permissions(work: AgentWork, context: Context) -> dict[str, list[str]]:
    """A rule for Edit covers every tool that writes, and one for Read every tool that reads."""
    allow = {"write": ["Edit(./**)"], "all": ["Edit(./**)", "Bash"]}.get(work.tools, [])
    folder, workspace = context.folder.resolve(), access.workspace_path(context)
    kept, secret = access.read_only_paths(context), access.secret_paths(work, context)
    hidden = ["**/.git", "**/.git/**", "**/.env", "**/.envrc", *_patterns(secret, folder)]
    if workspace:  # no rule can make an exception below a folder that is denied whole
        kept.remove(workspace.parents[1])
        others = (path for parent in workspace.parents[:2] for path in parent.iterdir())
        kept += (path for path in others if not workspace.is_relative_to(path))
    deny = [f"Edit({pattern})" for pattern in (*hidden, *_MADE_LATER, *_patterns(kept, folder))]
    return {"allow": allow, "deny": [*deny, *(f"Read({pattern})" for pattern in hidden)]}


def _patterns(paths: list[Path], folder: Path) -> list[str]:
    """A character that could mean something in a pattern is matched by a wildcard."""
    inside = (re.sub(r"[^\w./-]", "?", str(path.relative_to(folder))) for path in paths if path.is_relative_to(folder))
    return [f"./{name}{below}" for name in inside for below in ("", "/**")]


class _Events(Stream):
    _message: Event | None = None  # the one that is arriving
    _error = ""

    def read(self, event: Event) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.open(event["session_id"])
                self.owes_usage = True
            case "system", "api_retry":
                self.context.transcribe("error", f"{event.get('error')}. Claude Code tries again.")
            case "stream_event", _:
                self._follow(event["event"])
            case "assistant", _:
                self._hear(event)
            case "user", _ if isinstance(event["message"]["content"], list):
                for part in event["message"]["content"]:
                    if part["type"] == "tool_result":
                        self.tool_result(part.get("content"))
                        self.owes_usage = True
            case "result", _:
                self._conclude(event)

    def _follow(self, event: Event) -> None:
        if event["type"] == "message_start":
            self._begin(event["message"])
        elif event["type"] == "message_delta" and self._message:
            usage = self._message["usage"] | {name: count for name, count in event["usage"].items() if count}
            read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
            self.spend(read, usage["output_tokens"], None)
            self._check_stop(event["delta"].get("stop_reason"))

    def _begin(self, message: Event) -> None:
        if self._message is None or self._message["id"] != message["id"]:
            self.transcribe_answer()
            self._message, self.owes_usage = message, True
            self.answered_by(message["model"])
            self.context.count_turn()

    def _check_stop(self, reason: str | None) -> None:
        # It goes on to ask for the rest, and then reports only that rest as its result.
        if reason in ("max_tokens", "model_context_window_exceeded") and self.answer:
            self.problem = failures.cut_off()
            if not access.may_write(self.work):  # killing a writer would leave its call unconfirmed
                raise self.problem
        if reason == "refusal":
            self.problem = failures.refused()

    def _hear(self, event: Event) -> None:
        """Each block of a message comes as an event of its own."""
        message = event["message"]
        if message["model"] == _NOT_THE_MODELS:
            self._error = event.get("error") or ""
            return
        self._begin(message)
        self.answer += text_in(message["content"])
        for part in message["content"]:
            if part["type"] == "tool_use":
                self.problem = None  # what was cut off wasn't its answer after all
                self.call_tool(part["name"], part["input"])
        self._check_stop(message.get("stop_reason"))

    def _conclude(self, result: Event) -> None:
        """Its `subtype` says "success" after a 429 too."""
        self.settled, self.owes_usage = True, False
        if models := list(result.get("model_usage_since_last_result", {}).values()):
            kinds = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            guessed = any(model.get("costBasis") == "unknown" for model in models)
            self.spent_in_all(
                sum(model[kind] for model in models for kind in kinds),
                sum(model["outputTokens"] for model in models),
                None if guessed else sum(model["costUSD"] for model in models),
            )
        if result["is_error"] or result["subtype"] != "success":
            self.problem = self.problem or self._meaning_of(result)

    def _meaning_of(self, result: Event) -> Trouble | Failed:
        message = str(result.get("result") or " ".join(result.get("errors", ())) or result["subtype"])
        if self._error == "billing_error":
            return Trouble("quota", message)
        if self._error == "max_output_tokens":
            return failures.cut_off()
        return errors.meaning_of(message, result.get("api_error_status"))
