"""Turns a prepared run and its lineage into the engine's brief, refusing a resume that would surprise."""

import shlex
from collections import Counter

from evidence.errors import Refused, suggestion
from evidence.lineage import Past, read_past
from evidence.queries.unconfirmed import awaiting_a_person, reconcile_advice
from evidence.queries.verify import lost_permits
from evidence.questions import handoff_answers
from evidence.records import Call, Invalidated
from evidence.redaction import Redactor
from evidence.run_folder import RunFolder
from orchestrator.engine.branch import digest, shown_key
from orchestrator.engine.brief import Brief
from orchestrator.engine.items import Items
from orchestrator.engine.spec import ECHO_NOTICE
from orchestrator.engine.values import to_json
from orchestrator.launch.preparation import Prepared


def make_brief(prepared: Prepared) -> Brief:
    models = prepared.models
    brief = Brief(prepared.loaded, models, prepared.library, prepared.project, prepared.workspace, prepared.arguments)
    brief.items, brief.concurrency, brief.models = Items(prepared.items), prepared.concurrency, models.digests()
    brief.announced = (ECHO_NOTICE,) if prepared.uses_echo else ()
    brief.unattended = prepared.unattended
    brief.has_operator = bool(prepared.restorable.operator)
    brief.caps, brief.limits = prepared.restorable.caps, prepared.limits
    brief.key_variables = models.key_variables
    brief.redactor = Redactor(models.key_variables, prepared.place.broker)
    if prepared.resumes is None:
        return brief
    past = brief.past = read_past(prepared.resumes)
    brief.answers = handoff_answers(past.runs)
    for damage in lost_permits(past):
        raise damage
    fresh, keep = (_listed(prepared.given.get(name, ())) for name in ("fresh", "keep"))  # type: ignore[arg-type]
    if fresh or keep:
        calls = [call for record in past.records if (call := getattr(record, "call", None))]
        calls += [execution.call for execution in past.executions.values()]
        brief.fresh = [_invalidation(text, calls) for text in fresh]
        brief.keep = [_known_label(label, "--keep", calls) for label in keep]
    now = (prepared.source_digests, prepared.items_digest, prepared.input)
    if any((run.launch.sources, run.launch.items_sha256, run.launch.input) != now for run in past.runs):
        brief.edition = digest(to_json(now, canonical=True))
    brief.keep = sorted({*brief.keep, *_unfinished_keep(prepared, brief)})
    _refuse_moving_unconfirmed(prepared, brief)
    return brief


def _listed(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _known_label(label: str, flag: str, calls: list[Call]) -> str:
    labels = sorted({call.label for call in calls})
    if label not in labels:
        advice = suggestion(label, labels, f"Its labels are: {', '.join(labels[:20]) or 'none'}.")
        raise Refused("unknown-label", f"{flag}: this lineage has no call labelled {label!r}. {advice}")
    return label


def _invalidation(text: str, calls: list[Call]) -> Invalidated:
    """Labels and keys may both hold colons."""
    labels = {call.label for call in calls}
    if text in labels:
        return Invalidated(text)
    label = max((label for label in labels if text.startswith(f"{label}:")), key=len, default=text.partition(":")[0])
    _known_label(label, "--fresh", calls)
    key = text[len(label) + 1 :]
    for invalidation in (Invalidated(label, key), Invalidated(label, shown_key(key))):
        if any(map(invalidation.covers, calls)):
            return invalidation
    raise Refused("unknown-label", f"--fresh: no call of {label!r} has the key {key!r}. `fanfold calls` lists them.")


def _changes(prepared: Prepared, brief: Brief) -> list[str]:
    """How this resume differs from the last launch."""
    last = brief.past.runs[-1].launch
    differences = {
        "the source": prepared.source_digests != last.sources,
        "the items": prepared.items_digest != last.items_sha256,
        "the input": prepared.input != last.input,
        "a model": any(last.models.get(name, digest) != digest for name, digest in prepared.models.digests().items()),
        "--fresh": brief.fresh,
    }
    return [name for name, differs in differences.items() if differs]


def _unfinished_keep(prepared: Prepared, brief: Brief) -> list[str]:
    """An answer is kept when its call is reached. So --keep holds until a run completes, or something else changes."""
    last = brief.past.runs[-1]
    return last.launch.keep if last.launch.keep and not _completed(last) and not _changes(prepared, brief) else []


def _completed(run: RunFolder) -> bool:
    result = run.result()
    return result is not None and result.status == "completed"


def _refuse_moving_unconfirmed(prepared: Prepared, brief: Brief) -> None:
    uncertain = brief.past.uncertain()
    last = brief.past.runs[-1]
    if uncertain and (changed := _changes(prepared, brief)):
        waiting = [execution.call for execution in awaiting_a_person(prepared.project, brief.past)]
        advice = reconcile_advice(last.id, waiting) if waiting else "Its effects are still running. Wait for them."
        raise Refused(
            "unconfirmed",
            f"This resume has a change ({', '.join(changed)}) that could make an unconfirmed call run again "
            f"unnoticed. Resume without the change, or settle the call first.\n{advice}",
        )


def _outdated_models(prepared: Prepared, past: Past) -> set[tuple[str, str]]:
    """Each name with a digest that it no longer has.

    A run that didn't complete may not have reached every answer of the model before it, so earlier launches count too.
    """
    now = prepared.models.digests()
    outdated = set()
    for run in reversed(past.runs):
        outdated |= {(name, digest) for name, digest in run.launch.models.items() if now.get(name, digest) != digest}
        if prepared.restorable.model not in (None, run.launch.model):
            outdated.discard(("", run.launch.models.get("", "")))  # the user named another default, and knows
        if _completed(run):
            break
    return outdated


def settings_refusal(prepared: Prepared, brief: Brief) -> Refused | None:
    """For a resume that would pay again only because the settings were edited."""
    outdated = _outdated_models(prepared, brief.past)
    if not outdated:
        return None
    last = brief.past.runs[-1]
    recorded = [record.call for record in brief.replay().answers()]
    recorded += [e.call for e in brief.past.executions.values() if e.outcome and not e.outcome.cause]
    current = set(prepared.models.digests().items())
    still_answered = {call.place for call in recorded if call.model in current}
    lost = {
        call.place: call.label
        for call in recorded
        if call.model in outdated
        and call.place not in still_answered
        and call.label not in brief.keep
        and not any(invalidation.covers(call) for invalidation in brief.fresh)
    }
    if not lost:
        return None
    names = ", ".join(sorted({name or str(prepared.models.default) for name, _ in outdated}))
    keep, fresh = (
        " ".join(f"{flag} {shlex.quote(label)}" for label in Counter(lost.values())) for flag in ("--keep", "--fresh")
    )
    return Refused(
        "settings-changed",
        f"The settings now give another model for {names}, so this resume would pay again for {len(lost):,} "
        f"recorded answer(s). Undo the edit, or choose:\n"
        f"To keep those answers: fanfold run --resume {last.id} {keep}\n"
        f"To ask the new model: fanfold run --resume {last.id} {fresh}",
    )
