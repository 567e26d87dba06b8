"""The harness's end of a driver."""

import json
import secrets
import select
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tests.bench.drivers.protocol import DONE, READY, Job, items
from tests.support.sandbox import Running, Sandbox


@dataclass(frozen=True)
class Program:
    module: str  # under drivers/
    python: Path = Path(sys.executable)
    options: dict = field(default_factory=dict)
    workers: list[Running] = field(default_factory=list)


class Driver:
    """Warm, and waiting to be told to begin."""

    def __init__(self, sandbox: Sandbox, program: Program, job: Job) -> None:
        self._job = job
        self._answers = sandbox.scratch / f"{secrets.token_hex(4)}.json"
        command = [program.python, "-m", f"tests.bench.drivers.{program.module}"]
        arguments = [json.dumps(asdict(job)), json.dumps(program.options), self._answers]
        self._running = Running(sandbox, command + arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._expect(READY)

    @property
    def working(self) -> bool:
        return not select.select([self._running.process.stdout], [], [], 0)[0]

    def begin(self) -> None:
        self._go_on()

    def finish(self) -> None:
        self._expect(DONE)

    def work(self) -> None:
        self.begin()
        self.finish()

    def check(self, prefix: str = "") -> None:
        self._go_on()
        self._running.wait(0)
        check_answers(json.loads(self._answers.read_text()), self._job.calls, prefix)

    def _go_on(self) -> None:
        self._running.process.stdin.write(b"\n")

    def _expect(self, line: bytes) -> None:
        lines = iter(self._running.process.stdout.readline, b"")  # a peer's library may log among them
        assert line in lines, f"the driver failed:\n{self._running.err[-2000:]}"


def check_answers(answers: list[str], calls: int, prefix: str = "") -> None:
    assert answers == [prefix + item for item in items(calls)], "answers are wrong, missing or out of order"
