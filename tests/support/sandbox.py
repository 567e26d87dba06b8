"""A project in a temporary folder, used through the installed command, as a user would."""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import redis

from tests.support.forking import Forked

FANFOLD = Path(sys.executable).with_name("fanfold")
KEY = "sk-planted-5f2c9e81d7b3"
_MARK = "SANDBOX_OF_TEST"


def until(condition, seconds=90):
    """Waits for a state, never for a time."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def run_id(self):
        return re.search(r"Run (\d{8}-\d{6}-\w{4})", self.err)[1]


class Running:
    def __init__(self, sandbox, command, env=None, **options):
        name = secrets.token_hex(4)
        self._out, self._err = sandbox.scratch / f"{name}.out", sandbox.scratch / f"{name}.err"
        command, environment = list(map(str, command)), {**sandbox.env, **(env or {})}
        # These variables act as an interpreter starts.
        is_plain = not options.keys() - {"cwd"} and not any(name.startswith(("L", "PYTHON")) for name in env or ())
        options = {"cwd": sandbox.root, "stdin": subprocess.DEVNULL, "start_new_session": True, **options}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            if sandbox.forks and is_plain and command[0] == str(FANFOLD):
                self.process = Forked(command, environment, options["cwd"], self._out, self._err)
            else:
                self.process = subprocess.Popen(command, env=environment, **{"stdout": out, "stderr": err, **options})
        sandbox.started.append(self)

    @property
    def out(self):
        return self._out.read_bytes().decode()

    @property
    def err(self):
        return self._err.read_bytes().decode()

    @property
    def alive(self):
        return self.process.poll() is None

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait(self, code=None, seconds=150):
        done = Done(self.process.wait(seconds), self.out, self.err)
        assert code is None or done.code == code, (
            f"exit {done.code}, not {code}:\n{done.out[-2000:]}\n{done.err[-4000:]}"
        )
        return done


class Redis:
    """The user's own Redis, which a test may kill, wipe and restore."""

    password = "broker-pass-7c1d"

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self.port = free_port()
        self.folder = sandbox.scratch / f"redis-{self.port}"
        self.folder.mkdir()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--requirepass", self.password, "--save", ""]
        self.server = Running(self._sandbox, ["redis-server", *options], cwd=self.folder)
        until(self._answers)

    def _answers(self):
        with suppress(redis.RedisError):
            return self.do("PING")

    def do(self, *command):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)

    def restart(self):
        """From the last SAVE, or empty if there was none."""
        self.server.kill()
        self.start()

    def listening(self):
        return len(self.do("PUBSUB CHANNELS", "fanfold:worker:*"))


class Sandbox:
    def __init__(self, folder, *, forks=False):
        self.forks = forks
        self.root, self.scratch, self.home = (Path(folder) / name for name in ("project", "scratch", "home"))
        for path in (self.root, self.scratch, self.home):
            path.mkdir()
        self.started = []
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8", "TEST_KEY": KEY}
        self.env[_MARK] = secrets.token_hex(8)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def read(self, name):
        return (self.root / name).read_text() if (self.root / name).exists() else ""

    def workflow(self, body, name="flow.py", parameters="run", decorator="@workflow"):
        head = f"import asyncio\nfrom orchestrator import *\n\n{decorator}\nasync def flow({parameters}):\n"
        return self.write(name, head + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n")

    def items(self, items):
        items = [f"item-{n}" for n in range(items)] if isinstance(items, int) else items
        self.write("items.txt", "".join(f"{item}\n" for item in items))
        return items

    def use(self, server, name="m", more=""):
        table = f'api = "openai-chat"\nname = "{name}"\nbase_url = "{server.url}"\napi_key_env = "TEST_KEY"\n'
        self.write("fanfold.toml", f'model = "local"\n\n[models.local]\n{table}{textwrap.dedent(more)}\n')

    def start(self, *arguments, **options):
        return Running(self, [FANFOLD, *arguments], **options)

    def __call__(self, *arguments, code=0, **options):
        return self.start(*arguments, **options).wait(code)

    def worker(self, broker, *arguments, **options):
        worker = self.start("worker", "--broker", broker.url, *arguments, **options)
        until(lambda: "is ready" in worker.err)
        return worker

    def run_dir(self, run="last"):
        return Path(self.status(run)["run_dir"])

    def status(self, run="last"):
        return self("status", run, "--json").json

    def result(self, run="last"):
        return self("result", run, "--json", code=None).json

    def evidence(self):
        """Every byte under .fanfold but the secrets."""
        paths = (path for path in (self.root / ".fanfold").rglob("*") if "secrets" not in path.parts)
        return b"".join(path.read_bytes() for path in paths if path.is_file())

    def processes(self):
        """Those that this sandbox started. Redis overwrites its environment, so it is known by its folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get(_MARK) == self.env[_MARK] or Path(process.cwd()).is_relative_to(self.root)
                if ours and process.status() != psutil.STATUS_ZOMBIE and process.pid != os.getpid():
                    found.append(process)
        return found

    def find(self, word):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if word in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def close(self):
        for running in self.started:
            running.kill()
        while left := self.processes():
            for process in left:
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL)
