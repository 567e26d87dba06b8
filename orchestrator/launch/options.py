"""What a caller gives to `launch`, and how it can watch."""

import os
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evidence.documents import Question, Result
from evidence.journal import Said
from evidence.run_folder import RunFolder
from orchestrator.launch.item_options import ItemOptions

DEFAULT_CONCURRENCY = 32
DEFAULT_SLOTS = 256
DEFAULT_PROCESS_SLOTS = 8
MOST_WORKERS = 256
MOST_IN_FLIGHT = 100_000


@dataclass(frozen=True)
class Progress:
    done: int
    failed: int
    running: int
    queued: int
    replayed: int
    tokens: int
    phase: str | None
    trouble: str | None
    questions: list[Question]  # live ones, oldest first
    has_work_to_lose: bool = False  # a call is running that costs money or may not be repeated


class Observer:
    """Hears how a run goes. Setting `stop` stops it, and setting `drain` lets an embedded one begin no more calls."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.drain = threading.Event()

    def waiting(self, text: str) -> None:
        """Before the run begins."""

    def started(self, run: RunFolder, opening: str) -> None:
        pass

    def said(self, event: Said) -> None:
        pass

    def progressed(self, progress: Progress) -> None:
        pass

    def ended(self, run: RunFolder, result: Result, persisted: bool) -> None:
        pass


class LaunchOptions(ItemOptions, total=False):
    input: str | None
    input_json: str | None
    expect_sha256: str | None
    operator: bool | None
    answers: Mapping[str, str | None]  # with `resume`, by question; None declines
    project: str | os.PathLike[str] | None
    model: str | None
    concurrency: int | None
    workers: int | None
    slots: int | None
    broker: str | None
    embedded: bool
    resume: str | None
    fresh: Sequence[str]
    keep: Sequence[str]
    run_name: str | None
    workspace_dir: str | os.PathLike[str] | None
    force: bool
    max_cost: float | None
    max_tokens: int | None
    max_agents: int | None
    max_runtime: float | None
    max_failures: int | None
    soft_max_cost: float | None
    soft_max_tokens: int | None
    timeout: float | None
    max_turns: int | None
    max_tool_calls: int | None
    retries: int | None
    observer: Observer | None
    stand_in: Callable[[Any], Awaitable[Any]] | None  # for orchestrator.testing: it answers every call, embedded
