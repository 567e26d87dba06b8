"""What all of a run's items would take, judged by a sample of them."""

from collections import defaultdict
from statistics import median

from msgspec import Struct

from evidence.documents import Result
from evidence.queries.calls import CallRow, list_calls
from evidence.records import Spend
from evidence.run_folder import RunFolder


class Projection(Struct):
    """Of the whole, the sample included."""

    calls: int
    usage: Spend
    seconds: float
    concurrency: int


def project_whole(run: RunFolder, result: Result) -> Projection | None:
    """None if some kind of call never got an answer, or the sample was cut short: that says too little."""
    sample = run.launch.sample
    if sample is None or result.status in ("cancelled", "awaiting_operator"):
        return None
    factor, concurrency = sample.total / sample.items, int(result.budget.get("concurrency") or 1)
    calls = _as_first_made(run)
    if result.failure and all(call.cause != result.failure.cause for call in calls):
        return None  # it was not a call that failed it, but a cap or the workflow
    by_label: dict[tuple[str, bool], list[CallRow]] = defaultdict(list)
    for call in calls:
        by_label[call.label, bool(call.keys)].append(call)
    has_branches = any(in_branch for _, in_branch in by_label)
    count = input_tokens = output_tokens = cost = seconds = unknown = 0.0
    for (_, in_branch), group in by_label.items():
        answered = [call for call in group if call.status == "completed"]
        if not answered:
            return None
        # Beside a group, a call outside it is made once, however many items there are.
        expected = len(group) * (factor if in_branch or not has_branches else 1)
        spend, weight = Spend(), expected / len(answered)
        for call in answered:
            spend.add(call.usage)
        count += expected
        input_tokens += spend.input_tokens * weight
        output_tokens += spend.output_tokens * weight
        cost += (spend.cost or 0.0) * weight
        unknown += spend.unknown_cost_calls * weight
        # The median, since the first calls also wait for imports and connections.
        seconds += median(call.seconds or 0.0 for call in answered) * max(
            1, expected / (concurrency if in_branch else 1)
        )
    usage = Spend(round(input_tokens), round(output_tokens), cost if cost or not unknown else None, round(unknown))
    return Projection(round(count), usage, seconds, concurrency) if calls else None


def _as_first_made(run: RunFolder) -> list[CallRow]:
    """A reused call took no time and cost nothing, so it is replaced by the one that it reuses."""
    calls = list(list_calls(run, live=False))
    if not any(call.replayed for call in calls):
        return calls
    made = {c.execution: c for member in run.lineage() for c in list_calls(member, live=False) if not c.replayed}
    return [made.get(call.execution, call) for call in calls]
