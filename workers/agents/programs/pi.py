"""Pi. It has no permissions of its own, so pi_guard.mjs runs inside it."""

import json
from pathlib import Path
from typing import Any, get_args

from evidence.records import Trouble
from evidence.work import AgentWork, Effort, Model
from workers.agents import answers, failures
from workers.agents.programs import access, errors
from workers.agents.programs.coding_agent import CodingAgent, Program, Start
from workers.agents.programs.stream import Event, Stream, text_in
from workers.context import Context, Failed
from workers.tools.places import PRIVATE_NAME

_READ = "read,grep,find,ls"
_TOOLS = {"read": _READ, "write": f"{_READ},edit,write", "all": f"{_READ},edit,write,bash"}
_ALONE = ("--offline", "--no-approve", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-context-files")
_QUIET = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
# Any other provider's is its name in capitals, with _API_KEY.
_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"),
    "azure": ("AZURE_OPENAI_API_KEY",),
    "github-copilot": ("COPILOT_GITHUB_TOKEN",),
    "google": ("GEMINI_API_KEY",),
    "google-vertex": ("GOOGLE_CLOUD_API_KEY",),
    "huggingface": ("HF_TOKEN",),
    "kimi-coding": ("KIMI_API_KEY",),
    "moonshotai": ("MOONSHOT_API_KEY",),
    "vercel-ai-gateway": ("AI_GATEWAY_API_KEY",),
}


def refusal(work: AgentWork) -> str | None:
    model = work.model
    if model.base_url and not model.name:
        return "The pi back end needs the model's name along with base_url."
    if model.max_output_tokens and not model.base_url:
        return "The pi back end can honour max_output_tokens only with base_url. Set maxTokens in Pi's models.json."
    return access.unsupported(work, get_args(Effort))


def begin(work: AgentWork, context: Context) -> CodingAgent:
    program = Program("pi", "@earendil-works/pi-coding-agent", _prepare, _Events, "No session found")
    return CodingAgent(program, work, context)


def _prepare(work: AgentWork, context: Context, text: str, session: str | None, scratch: Path) -> Start:
    model, keys, folder = work.model, _keys(work.model), context.folder.resolve()
    arguments = ["--mode", "json", *_ALONE, "--extension", str(Path(__file__).with_name("pi_guard.mjs"))]
    arguments += ["--no-tools"] if work.tools == "none" else ["--tools", _TOOLS[work.tools]]
    if model.name:
        arguments += ["--model", f"fanfold/{model.name}" if model.base_url else model.name]
    if work.effort:
        arguments += ["--thinking", work.effort]
    if system := answers.system_prompt(work):
        (scratch / "system.md").write_text(system, encoding="utf-8")
        arguments += ["--append-system-prompt", str(scratch / "system.md")]
    if session:
        arguments += ["--session", session]  # --session-id would begin anew if it were lost
    guard = {
        "folder": str(folder),
        "readOnly": list(map(str, access.read_only_paths(context))),
        "secret": list(map(str, access.secret_paths(work, context))),
        "secretName": PRIVATE_NAME.pattern,
        "workspace": str(access.workspace_path(context) or ""),
        "keys": list(keys),
        "provider": _provider(work) if model.base_url else None,
    }
    return Start(arguments, {**_QUIET, **keys, "FANFOLD_PI_GUARD": json.dumps(guard)}, text)


def _keys(model: Model) -> dict[str, str]:
    key = access.named_key(model)
    if model.base_url:
        return {access.SERVER_KEY: key or "none"}
    provider, named, _ = model.name.partition("/")
    usual = f"{provider.upper().replace('-', '_')}_API_KEY"
    variables = _KEY_VARIABLES.get(provider, (usual,)) if named and usual.isidentifier() else ()
    if key and model.api_key_env:
        return dict.fromkeys((model.api_key_env, *variables[:1]), key)  # the user's models.json may name the first
    return access.own_keys(variables)


def _provider(work: AgentWork) -> dict[str, Any]:
    model = {
        "id": work.model.name,
        "name": work.model.name,
        "reasoning": work.effort is not None,
        "input": ["text"],
        "cost": dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0),
        "contextWindow": 128_000,
        "maxTokens": work.model.max_output_tokens or 16_384,
    }
    return {
        "baseUrl": work.model.base_url,
        "apiKey": f"${access.SERVER_KEY}",
        "api": "openai-completions",
        "models": [model],
    }


class _Events(Stream):
    _header = ""

    def read(self, event: Event) -> None:
        match event["type"]:
            case "session":
                self._header = event["id"]
            case "agent_start":  # with no login, it ends between its header and this
                self.open(self._header)
            case "turn_start":
                self.owes_usage = True
                if not isinstance(self.problem, Trouble):  # its own retry is the same turn
                    self.context.count_turn()
            case "message_end" if event["message"]["role"] == "assistant":
                self._hear(event["message"])
            case "tool_execution_start":
                self.call_tool(event["toolName"], event["args"])
            case "tool_execution_end":
                self.tool_result(event["result"]["content"])
            case "compaction_end" if usage := (event.get("result") or {}).get("usage"):
                self._count(usage)
            case "auto_retry_start":
                self.context.transcribe("error", f"{event['errorMessage']} Pi tries again.")
            case "agent_settled":
                self.settled = True

    def _hear(self, message: Event) -> None:
        stop, usage = message["stopReason"], message["usage"]
        failed = stop in ("error", "aborted")
        self.say(text_in(message["content"]))
        if failed and not message["content"] and not usage["totalTokens"]:
            self.owes_usage = False
        else:
            self._count(usage)
            self.answered_by(message.get("responseModel") or message["model"])
        if failed:
            self.problem = errors.meaning_of(message.get("errorMessage") or stop)
        elif stop in ("stop", "toolUse"):
            self.problem = None
        else:
            self.problem = (
                failures.cut_off() if stop == "length" else Failed("provider-error", f"It stopped as {stop}.")
            )

    def _count(self, usage: Event) -> None:
        self.spend(usage["input"] + usage["cacheRead"] + usage["cacheWrite"], usage["output"], usage["cost"]["total"])
