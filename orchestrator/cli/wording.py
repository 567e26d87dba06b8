"""Evidence as lines for people."""

import textwrap
import time
from collections.abc import Iterable, Iterator

from evidence import journal
from evidence.documents import Sample
from evidence.presentation import duration_text, result_text, spend_text
from evidence.queries.calls import CallDetail, CallRow
from evidence.queries.sample import Projection
from evidence.queries.status import RunStatus
from evidence.queries.transcripts import Step, describe_work
from evidence.queries.unconfirmed import Unconfirmed
from evidence.records import Spend, call_name
from evidence.work import AgentWork
from orchestrator.cli.terminal import failure_lines, one_line

_UNCONFIRMED_SHOWN = 20
_LAST_STEPS = 8


def status_lines(status: RunStatus) -> Iterator[str]:
    replay = status.replay
    took = (
        ""
        if status.status == "interrupted"
        else f", {duration_text((status.ended_at or time.time()) - status.started_at)}"
    )
    fields = {
        "Workflow": f"{status.workflow}, {status.place}",
        "Model": status.model,
        "Started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(status.started_at)) + took,
        "Sample": status.sample and sample_text(status.sample),
        "Phase": status.phase,
        "Calls": ", ".join(f"{count:,} {name}" for name, count in status.calls.items() if count) or "none",
        "Usage": spend_text(status.usage),
        "Whole": status.projection and projection_text(status.projection),
        "Resumes": status.resumed_from
        and f"{status.resumed_from}: {replay.replayed_calls:,} reused, {replay.fresh_calls:,} fresh"
        + (f", {replay.kept_calls:,} kept by --keep" if replay.kept_calls else ""),
        "Diverged": replay.diverged_at and f"at {replay.diverged_at.name}: {replay.diverged_at.reason}",
        "Resumed": status.resumed_by and f"by {status.resumed_by}",
        "Notice": status.notice,
        "Folder": status.run_dir,
    }
    yield f"Run {status.run_id}: {status.status}"
    yield from (f"{name + ':':<10}{text}" for name, text in fields.items() if text)
    for place, row in enumerate(status.slowest):
        state = "" if row.status == "completed" else f" ({row.status})"
        took = duration_text(row.seconds or 0.0)
        yield f"{'' if place else 'Slowest:':<10}{row.call[:10]}  {took}  {one_line(row.name)}{state}"
    for group in status.failures:
        example = group.example
        yield f"{group.calls:,} failed as {group.cause}, such as {one_line(example.name)}: {one_line(example.message)}"
    for call in status.unconfirmed[:_UNCONFIRMED_SHOWN]:
        yield from _unconfirmed_lines(call)
    if len(status.unconfirmed) > _UNCONFIRMED_SHOWN:
        yield f"\n{len(status.unconfirmed) - _UNCONFIRMED_SHOWN:,} more are unconfirmed; --json lists them all."
    for question in status.questions[:_UNCONFIRMED_SHOWN]:
        yield f"Question {question.id}, from {one_line(question.name)}: {one_line(question.prompt)}"
    if status.questions:
        yield f"{len(status.questions):,} question(s) wait for you. To answer: fanfold continue {status.run_id}"
    if status.failure:
        yield from ("", *failure_lines(status.failure))
    elif status.status == "interrupted" and not status.resumed_by:
        yield f"\nIts orchestrator is gone. To go on: fanfold run --resume {status.run_id}"
    elif status.sample and status.status == "completed" and not status.resumed_by:
        yield f"\n{rest_advice(status.run_id)}"


def sample_text(sample: Sample) -> str:
    return f"the first {sample.items:,} of {sample.total:,} items"


def projection_text(whole: Projection) -> str:
    time_text = f"{duration_text(whole.seconds)} at concurrency {whole.concurrency:,}"
    return f"about {whole.calls:,} calls; {spend_text(whole.usage)}; {time_text}, if no rate limit slows it"


def rest_advice(run_id: str) -> str:
    return f"To do the rest, reusing this sample: fanfold run --resume {run_id} --all"


def _unconfirmed_lines(call: Unconfirmed) -> Iterator[str]:
    yield f"\nUnconfirmed: {call.name}, on {call.worker}. {call.message}"
    yield f"  request: {one_line(call.request, 400)}"
    yield from (f"  {step.role}: {one_line(step.text[-400:], 400)}" for step in call.transcript[-_LAST_STEPS:])
    yield f"  To run it again:    {call.retry}"
    yield f"  If it did its work: {call.answer}"


def event_line(event: journal.JournalRecord) -> str:
    match event:
        case journal.RunStarted():
            text = event.text
        case journal.RunEnded():
            text = f"run {event.status}"
        case journal.Said():
            text = f"{call_name(event.source, event.keys)}  {event.text}"
        case journal.GroupStarted():
            text = f"{call_name(event.title, event.keys)} started {event.branches:,} branches"
        case journal.GroupEnded():
            text = f"{call_name(event.title, event.keys)} ended: {event.completed:,} completed, {event.failed:,} failed"
        case journal.CallStarted():
            text = f"{call_name(event.label, event.keys)} started {event.title or ''}".rstrip()
        case journal.CallEnded():
            ending = f"failed ({event.cause}) {one_line(event.message)}" if event.cause else "completed"
            text = f"{call_name(event.label, event.keys)} {'reused: ' * event.replayed}{ending}"
    # Later lines are indented, so that no text can pass for an entry.
    return f"{time.strftime('%H:%M:%S', time.localtime(event.at))}  " + text.replace("\n", "\n          ")


def call_table(rows: Iterable[CallRow]) -> Iterator[str]:
    yield f"{'CALL':<10}  {'STATUS':<11}  {'SECONDS':>7}  {'TOKENS':>7}  NAME"
    for row in rows:
        seconds = "reused" if row.replayed else "" if row.seconds is None else f"{row.seconds:.2f}"
        tokens = f"{row.usage.tokens:,}" if row.usage else ""
        notes = "".join(f"  ({note})" for note in (row.title, row.cause) if note)
        yield f"{row.call[:10]}  {row.status:<11}  {seconds:>7}  {tokens:>7}  {one_line(row.name + notes, 200)}"


def detail_lines(detail: CallDetail) -> Iterator[str]:
    yield from request_lines(detail)
    for execution, steps in detail.executions.items():
        yield from _section(f"Execution {execution}", "\n".join(map(step_line, steps)) or "queued")
    yield from ending_lines(detail)


def request_lines(detail: CallDetail) -> Iterator[str]:
    row, outcome = detail.row, detail.outcome
    yield f"Call {row.call}: {row.name}, {row.status}{', reused' * row.replayed}"
    if outcome and outcome.model:
        yield f"Model: {outcome.model}"
    if isinstance(detail.request, AgentWork) and detail.request.unassigned_role:
        yield f"Role:  {detail.request.unassigned_role}, which has no model, so the default stood in"
    if outcome and outcome.usage and isinstance(detail.request, AgentWork):
        spend = Spend()
        spend.add(outcome.usage)
        yield f"Usage: {spend_text(spend)}"
    if detail.request:
        yield from _section(
            "Prompt" if isinstance(detail.request, AgentWork) else "Command", describe_work(detail.request)
        )


def step_line(step: Step) -> str:
    return f"{step.role}: {step.text}"


def ending_lines(detail: CallDetail) -> Iterator[str]:
    row, outcome = detail.row, detail.outcome
    if row.cause:
        yield from _section(f"Failure ({row.cause})", row.message)
    elif outcome:
        yield from _section(
            "Fallback, for want of a valid answer" if outcome.fallback else "Answer", result_text(outcome.value)
        )


def _section(heading: str, text: str) -> tuple[str, str]:
    return f"\n{heading}:", textwrap.indent(text, "  ")
