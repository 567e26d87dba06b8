"""The lines of journal.ndjson: what happened, for people. No decision rests on them."""

from typing import Literal

from evidence.records import Cause, Usage
from evidence.shapes import Line, Time


class Event(Line):
    at: Time


class RunStarted(Event, tag="run_start"):
    run_id: str
    text: str


class RunEnded(Event, tag="run_end"):
    status: str


class Said(Event, tag="message"):
    # "phase" and "log" come from the workflow, the others from Fanfold.
    source: Literal["phase", "log", "notice", "error"]
    text: str
    keys: tuple[str, ...] = ()


class GroupStarted(Event, tag="group_start"):
    title: str
    branches: int
    keys: tuple[str, ...] = ()


class GroupEnded(Event, tag="group_end"):
    title: str
    completed: int
    failed: int
    keys: tuple[str, ...] = ()


class CallStarted(Event, tag="call_start"):
    call: str
    label: str
    keys: tuple[str, ...] = ()
    title: str | None = None
    phase: str | None = None


class CallEnded(Event, tag="call_end"):
    call: str
    label: str
    keys: tuple[str, ...] = ()
    execution: str | None = None
    cause: Cause | None = None
    message: str = ""
    usage: Usage | None = None
    model: str | None = None
    replayed: bool = False


JournalRecord = RunStarted | RunEnded | Said | GroupStarted | GroupEnded | CallStarted | CallEnded
