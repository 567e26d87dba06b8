"""One back end, set up in a sandbox and called through `launch`."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from evidence.project import Project
from evidence.queries.calls import call_detail
from evidence.records import CallOutcome
from orchestrator.launch import launch

PROMPT = "Do the first thing."
EXECUTABLES = {"pi": "pi", "codex": "codex", "claude-code": "claude", "command": "command"}

# The agents' own retries take minutes.
_CODEX_RETRIES = [f"model_providers.fanfold.{kind}_max_retries=0" for kind in ("request", "stream")]
_PI_SETTINGS = '{"retry": {"enabled": false}}'


def write_stand_ins(folder):
    for name in EXECUTABLES.values():
        python = f"PYTHONPATH={shlex.quote(str(Path(__file__).parent))} exec {shlex.quote(sys.executable)} -BSP"
        write_script(folder / name, f'{python} -m stand_ins.{name} "$@"')
    return folder


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@dataclass
class Called:
    outcome: CallOutcome
    steps: list

    def __getattr__(self, name):
        return getattr(self.outcome, name)

    def told(self, role):
        return "\n".join(step.text for step in self.steps if step.role == role)


class Agent:
    def __init__(self, api, sandbox, provider, executable):
        self.api = api
        self.sandbox = sandbox
        self.provider = provider
        self.executable = executable
        (sandbox.home / ".pi" / "agent").mkdir(parents=True)
        (sandbox.home / ".pi" / "agent" / "settings.json").write_text(_PI_SETTINGS)
        sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        self.set()

    @property
    def asks(self):
        return self.provider.asks

    def set(self, more="", **settings):
        url = f"{self.provider.origin}/v1"
        arguments = {"codex": [part for retry in _CODEX_RETRIES for part in ("-c", retry)], "command": [url]}
        table = {"api": self.api, "name": "m", "api_key_env": "TEST_KEY"}
        table["command"] = [str(self.executable), *arguments.get(self.api, ())]
        table |= {} if self.api == "command" else {"base_url": url}
        lines = [f"{name} = {json.dumps(value)}" for name, value in (table | settings).items() if value is not None]
        self.sandbox.write("fanfold.toml", "\n".join(['model = "agent"', "[models.agent]", *lines, more]))

    def write_call(self, prompt=PROMPT, **options):
        options.setdefault("tools", "all" if self.api == "command" else "none")
        return self.sandbox.workflow(f'return await run.agent({prompt!r}, label="work", **{options!r})')

    def call(self, *replies, **options):
        self.provider.script(*replies)
        return self.launch(self.write_call(**options))

    def resume(self, *replies):
        self.provider.script(*replies)
        return self.launch(None, resume="last")

    def launch(self, target, **options):
        result = launch(target, project=self.sandbox.root, embedded=True, **options)
        detail = call_detail(Project(self.sandbox.root).find_run(result.run_id), "work", live=False)
        return Called(detail.outcome, [step for steps in detail.executions.values() for step in steps])

    def refusal(self, **options):
        result = launch(self.write_call(**options), project=self.sandbox.root, embedded=True)
        assert (result.status, self.asks) == ("failed", [])
        return result.error
